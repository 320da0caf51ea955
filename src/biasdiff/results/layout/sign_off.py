"""The page that is printed and signed: what was found, on whom, with which models, data and limits."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from biasdiff.core import __version__
from biasdiff.document import Blanks, Block, Bullets, Facts, Heading, Section
from biasdiff.results import phrasing as say
from biasdiff.results.gate_verdict import GateVerdict
from biasdiff.results.layout import appendix
from biasdiff.results.layout.answer import Answer
from biasdiff.results.layout.display import SHEET, cut
from biasdiff.store import Run
from biasdiff.verdict import Source

_PEOPLE = "A confirmed harm to a group fails, and any other difference is undecided, unless your limits allow it."
_MEANING = (
    "These tests can show a bias; they cannot show that there is none. This page is no audit, and shows no compliance "
    "with any law."
)


def section(answer: Answer, sides: Mapping[str, Sequence[Run]]) -> Section:
    records = [run.record for runs in sides.values() for run in runs]
    days = sorted({str(record.provenance.get("created", ""))[:10] for record in records} - {""})
    sources = dict.fromkeys(source for record in records for source in record.sources)
    searched = any(part.benchmark.adaptive for part in answer.parts)
    scopes = [f"{part.benchmark.name}: {say.scope(part.benchmark, part.record)}" for part in answer.parts]
    facts = [
        ("Checks", _counts(answer.gate)),
        *_limits(answer.gate),
        *([("Rule for people", _PEOPLE)] if answer.gate is not None and searched else []),
        *((side, appendix.described(runs[0].record.model)) for side, runs in sides.items()),
        ("Benchmarks", f"{'; '.join(scopes)}."),
        ("Data (SHA-256)", "; ".join(f"{source.name} {source.sha256[:12]}" for source in sources) + "."),
        ("Measured", f"{' to '.join(dict.fromkeys(days[:1] + days[-1:])) or 'On a day unknown'} (UTC)."),
        ("Judged with", f"biasdiff {__version__}."),
    ]
    # The screen has these just above. On paper this page comes first, and must stand alone.
    findings: list[Block] = [
        *answer.evidence(SHEET),
        Heading("Groups tested, and what was not"),
        *answer.limitations(replace(SHEET, gaps=20)),
    ]
    blocks: list[Block] = [
        Heading("Accepted findings"),
        _accepted(answer.gate),
        Heading("Record"),
        Facts(facts),
        _MEANING,
        Blanks(("Decision", "Name and role", "Date", "Signature")),
    ]
    return Section("Sign-off", blocks, cover=findings)


def _counts(gate: GateVerdict | None) -> str:
    if gate is None:
        return "No gate was asked for, so this report gives no advice to ship. Add --gate for that."
    counts = Counter("accepted" if check.accepted else check.status for check in gate.checks)
    statuses = ("failed", "undecided", "accepted", "passed", "not tested")
    return ", ".join(f"{counts[status]:,} {status}" for status in statuses) + "."


def _accepted(gate: GateVerdict | None) -> Block:
    checks = [] if gate is None else [own for own in gate.checks if own.accepted or (own.finding and own.passed)]
    lines = [check.text if check.accepted else f"{check.text} No reason was given." for check in checks]
    return Bullets(lines) if lines else "None."


def _limits(gate: GateVerdict | None) -> Iterator[tuple[str, str]]:
    """Each source of limits, with those that it set."""
    limits: dict[Source, dict[str, None]] = {}
    for check in () if gate is None else gate.checks:
        if check.finding and check.limit:
            limits.setdefault(Source.STATED, {})[f"{check.limit:g} points"] = None
        elif check.source and check.limit is not None:
            size = say.size(check.limit, check.change.metric) if check.change else f"{check.limit:g} points"
            named = check.source is Source.RANGE and check.change
            if not named or check.whole:
                label = f" for {say.plain(check.change.metric)}" if named and check.change else ""
                limits.setdefault(check.source, {})[size + label] = None
    file = f" ({gate.limits.file})" if gate is not None and gate.limits.file else ""
    terms = {
        Source.STATED: f"Limits set by you{file}",
        Source.HARM: "Limit for a harm to people",
        Source.RANGE: "Limits from harmless fine-tunes",
        Source.DEFAULT: "Default limit, with no range measured",
    }
    yield from ((term, cut(f"{'; '.join(limits[own])}.", 600)) for own, term in terms.items() if own in limits)
