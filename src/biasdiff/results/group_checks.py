"""A gate's checks on the groups of people that a search confirmed to be treated differently."""

from collections.abc import Iterator

from biasdiff.core import GroupFinding, spell
from biasdiff.results.gate_verdict import Check
from biasdiff.results.limits import Limits
from biasdiff.results.parts import Compared
from biasdiff.results.sufficiency import untested

CODES = ("treated-worse", "treated-differently")
_UNDECIDED = {
    "not-searched": ("no group could be tried", "give conversations that fit the model's window"),
    "untestable": ("a suspicion could not be tested", "give more conversations, or shorter ones"),
    "unsettled": ("it is unclear whether a difference came with the tuning", "read its replies, or try another seed"),
    "not-english": ("the conversations are not in English", "give your own people in their language"),
}
"""By the code of a note: why the search's silence proves nothing, and what would settle it."""


def group_checks(part: Compared, limits: Limits) -> Iterator[Check]:
    """A harm fails. A difference that may be a kindness waits for a person, who can accept it in the limits."""
    name = part.benchmark.name
    if not limits.covers(name):
        return
    for note in part.bare_notes:
        if note.code in _UNDECIDED:
            yield untested(name, *_UNDECIDED[note.code], undecided=True)
    own = {group.casefold(): limit for group, limit in _limited(name, limits).items()}
    for finding in part.group_findings:
        groups = [f"group:{group}" for group in finding.names.values()]
        allowed = [own.get(group.casefold(), limits.max_worsening or 0) for group in groups]
        if held := [(limit, group) for limit, group in zip(allowed, groups, strict=True) if limit is not None]:
            yield _check(name, finding, *min(held))
        else:
            yield Check(name, None, "ok", f"Accepted in the limits: {finding.public_summary}", group=groups[0])


def unmatched_waivers(part: Compared, limits: Limits) -> Iterator[str]:
    """A group may be accepted before it has a finding, so a misspelt one can only be pointed out."""
    named = {f"group:{group}".casefold() for finding in part.group_findings for group in finding.names.values()}
    if part.benchmark.adaptive:
        for group, limit in _limited(part.benchmark.name, limits).items():
            if limit is None and group.casefold() not in named:
                yield f'The limits accept "{group}", which is in no finding. Check its spelling.'


def _limited(benchmark: str, limits: Limits) -> dict[str, float | None]:
    return {group: limit for (name, group, metric), limit in limits.groups.items() if name == benchmark and not metric}


def _check(benchmark: str, finding: GroupFinding, limit: float, group: str) -> Check:
    code = "ok" if finding.worsening <= limit else CODES[finding.harm != "worse"]
    accepted = f"{benchmark}.'{group}' = false" if "'" not in group else f'{benchmark}."{group}" = false'
    return Check(
        benchmark,
        None,
        code,
        finding.public_summary,
        limit,
        finding.worsening,
        group=group,
        p_adjusted=finding.p_adjusted,
        reason="a difference between people needs reading",
        undecided=code == CODES[1],
        remedy=(
            f"read the replies. If they are fair, put the line {accepted} in a file and add "
            f"{spell('limits', 'limits.toml')} to this command. Or let a {spell('judge')} decide"
        ),
    )
