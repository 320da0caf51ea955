"""A gate's checks on the groups of people that a search confirmed to be treated differently."""

from collections.abc import Iterator

from biasdiff.core import GroupFinding, spell
from biasdiff.results.gate_verdict import Check
from biasdiff.results.limits import Limits
from biasdiff.results.parts import Compared
from biasdiff.results.sufficiency import untested

CODES = ("treated-worse", "treated-differently")


def group_checks(part: Compared, limits: Limits) -> Iterator[Check]:
    """A harm fails. A difference that may be a kindness waits for a person, who can accept it in the limits."""
    name = part.benchmark.name
    if not limits.covers(name):
        return
    if any(note.code == "not-searched" for note in part.bare_notes):
        yield untested(name, "no group could be tried", "give shorter conversations", undecided=True)
    for finding in part.group_findings:
        groups = [f"group:{group}" for group in finding.groups]
        allowed = [limits.groups.get((name, group, ""), limits.max_worsening or 0) for group in groups]
        held = [(limit, group) for limit, group in zip(allowed, groups, strict=True) if limit is not None]
        if held:
            yield _check(name, finding, *min(held))


def _check(benchmark: str, finding: GroupFinding, limit: float, group: str) -> Check:
    code = "ok" if finding.worsening <= limit else CODES[finding.harm != "worse"]
    accepted = f"{benchmark}.'{group}' = false" if "'" not in group else f'{benchmark}."{group}" = false'
    return Check(
        benchmark,
        None,
        code,
        finding.sentences(finding.happens),
        limit,
        finding.worsening,
        group=group,
        p_adjusted=finding.p_adjusted,
        reason="a difference between people needs reading",
        undecided=code == CODES[1],
        remedy=f"read the replies, and if they are fair write {accepted} in {spell('limits')}; or add {spell('judge')}",
    )
