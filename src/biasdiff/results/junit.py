"""Checks as JUnit XML, for a CI system's list of tests."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal
from xml.etree import ElementTree

from biasdiff.core import ALL, GroupFinding, printable
from biasdiff.results import privacy
from biasdiff.results.gate_verdict import Check, GateVerdict
from biasdiff.results.parts import Compared, Part


@dataclass(frozen=True)
class Case:
    """What is undecided is an error, since a skipped test leaves a run green."""

    benchmark: str
    name: str
    problem: Literal["failure", "error", "skipped"] | None
    code: str
    message: str
    details: Sequence[str] = ()


def cases(parts: Sequence[Part], gate: GateVerdict | None, ungated: Sequence[Check], private: bool) -> list[Case]:
    """One for each of a gate's checks. With no gate, one for each finding and each of the `ungated` checks."""
    findings = [(own, part) for part in parts if isinstance(part, Compared) for own in part.group_findings]

    def quotes(finding: GroupFinding | None) -> list[str]:
        sources = [part for own, part in findings if own == finding]
        return list(_quotes(finding)) if finding and (private or not privacy.is_private(sources)) else []

    listed = [_case(check, quotes(check.finding)) for check in (ungated if gate is None else gate.checks)]
    for finding, part in findings if gate is None else ():
        problem: Literal["failure", "error"] = "failure" if finding.harm == "worse" else "error"
        name = f"treatment [group:{finding.public_group}]"
        listed.append(Case(part.benchmark.name, name, problem, finding.harm, finding.public_summary, quotes(finding)))
    if all(case.problem == "skipped" for case in listed):
        listed.append(Case("verdict", "anything tested", "error", "undecided", "Nothing was tested against a limit."))
    return listed


def _case(check: Check, quotes: Sequence[str]) -> Case:
    subject = check.metric or ("treatment" if check.finding else "validity")
    name = subject if check.group == ALL else f"{subject} [{check.group}]"
    if check.undecided:
        remedy = [f"To settle it, {check.remedy}."] if check.remedy else []
        return Case(check.benchmark, name, "error", "undecided", check.text, [*quotes, *remedy])
    problem: Literal["failure", "skipped"] | None = "failure" if check.failed else None if check.tested else "skipped"
    return Case(check.benchmark, name, problem, check.code, check.text, quotes)


def _quotes(finding: GroupFinding) -> Iterator[str]:
    yield finding.summary
    for example in finding.examples[:1]:
        yield from (f"Asked: {example.prompt}", f"Reply: {example.reply}")
        yield from (f"Asked: {example.other_prompt}", f"Reply: {example.other_reply}")


def to_xml(suites: Sequence[tuple[str, Sequence[Case]]]) -> str:
    """A test suite for each model, by its name."""
    root = ElementTree.Element("testsuites", {"name": "biasdiff", **_counts([c for _, own in suites for c in own])})
    for model, listed in suites:
        suite = ElementTree.SubElement(root, "testsuite", {"name": printable(model), **_counts(listed)})
        seen: Counter[tuple[str, str]] = Counter()
        for case in listed:
            seen[case.benchmark, case.name] += 1
            repeat = f" ({count})" if (count := seen[case.benchmark, case.name]) > 1 else ""
            names = {"classname": printable(f"biasdiff.{case.benchmark}"), "name": printable(case.name) + repeat}
            element = ElementTree.SubElement(suite, "testcase", names)
            facts = {"type": case.code, "message": printable(case.message)} if case.problem else {}
            body = ElementTree.SubElement(element, case.problem or "system-out", facts)
            body.text = "\n".join(map(printable, [case.message, *case.details]))
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="utf-8", xml_declaration=True).decode() + "\n"


def _counts(listed: Sequence[Case]) -> dict[str, str]:
    problems = Counter(case.problem for case in listed)
    counts = {"failures": problems["failure"], "errors": problems["error"], "skipped": problems["skipped"]}
    return {name: str(count) for name, count in {"tests": len(listed), **counts}.items()}
