"""What a gate found: its checks, and the verdict that follows from them."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, TypeAlias

import pandas as pd

from biasdiff.core import ALL, Note
from biasdiff.document import Bullets, Callout, Cell, Document, Only, Section, Table, Tone, View
from biasdiff.results.phrasing import counted
from biasdiff.results.result import Result
from biasdiff.verdict import Decision, Limits

Verdict: TypeAlias = Literal["pass", "fail", "undecided"]
EXIT_STATUS: dict[Verdict, int] = {"pass": 0, "fail": 1, "undecided": 4}
ADVICE: dict[Verdict, str] = {"pass": "Ship", "fail": "Do not ship", "undecided": "Undecided"}
_TONES: dict[Verdict, Tone] = {"pass": "better", "fail": "worse", "undecided": "warning"}
_MOST_LISTED = 6
_KEYS = (
    "passed",
    "benchmark",
    "metric",
    "code",
    "text",
    "limit",
    "worsening",
    "could_miss",
    "group",
    "p_adjusted",
    "reversed",
    "reason",
    "undecided",
    "remedy",
    "status",
    "source",
    "accepted",
)


@dataclass(frozen=True)
class Check(Decision):
    """A decision, with its sentence."""

    text: str
    reason: str = ""
    """Why it was not tested, or is undecided, in a few words."""
    remedy: str = ""
    """What would settle it, as an instruction without a full stop."""
    accept_line: str = ""
    """The line of a limits file that would accept it; for a finding, a line for each of its groups."""

    @property
    def status(self) -> str:
        if self.undecided:
            return "undecided"
        return "failed" if self.failed else "passed" if self.tested else "not tested"

    def to_dict(self) -> dict[str, Any]:
        drift = self.drift and asdict(self.drift) | {"total": self.drift.total}
        return {name: getattr(self, name) for name in _KEYS} | {"drift": drift}


def clearest_first(checks: Iterable[Check]) -> list[Check]:
    """What spoils a whole benchmark, then by the worsening that is certain. A group precedes a total that equals it."""

    def rank(check: Check) -> tuple[bool, float, float, bool]:
        if (change := check.change) is None:
            return check.metric is not None, 0.0, 0.0, check.group == ALL
        scale = change.metric.margin_scale
        return True, -max(change.worsening_low or 0, 0) / scale, -(change.worsening or 0) / scale, check.group == ALL

    return sorted(checks, key=rank)


def untested_lines(checks: Iterable[Check]) -> list[str]:
    """For the checks that were not tested, a line per benchmark and reason, such as "moral topic:racism: too few"."""
    groups: dict[tuple[str, str], list[str]] = {}
    checks = list(checks)
    for check in (check for check in checks if not check.tested):
        groups.setdefault((check.benchmark, check.reason), []).append(check.group)
    lines = []
    for (benchmark, reason), found in groups.items():
        names = list(dict.fromkeys(found))
        more = f" and {len(names) - 3} more" if len(names) > 3 else ""
        where = benchmark if ALL in names else f"{benchmark} {', '.join(names[:3])}{more}"
        partly = any(check.tested and check.benchmark == benchmark and check.group in names for check in checks)
        lines.append(f"{where}{', in part' if partly else ''}: {reason}")
    return lines


@dataclass(frozen=True, repr=False)
class GateVerdict(Result):
    """True only for a pass. `cautions` say what it did not judge."""

    checks: tuple[Check, ...]
    limits: Limits
    unjudged: tuple[str, ...] = ()
    """What the limits leave out, as sentences."""
    notes: Sequence[Note] = ()
    remarks: tuple[str, ...] = ()
    """The texts of the checks that did not fail, but that a reader should see."""

    @property
    def cautions(self) -> tuple[str, ...]:
        warnings = dict.fromkeys(
            note.code.replace("-", " ") + (f" ({note.benchmark})" if note.benchmark else "")
            for note in self.notes
            if note.warning and note.code != "declined"
        )
        return (*self.unjudged, f"Read the warnings too: {', '.join(warnings)}.") if warnings else self.unjudged

    @property
    def accepted(self) -> list[Check]:
        return [check for check in self.checks if check.accepted]

    @property
    def tested(self) -> bool:
        """Whether any check could have seen something."""
        return any(check.tested for check in self.checks)

    @property
    def failures(self) -> list[Check]:
        return [check for check in self.checks if check.failed]

    @property
    def not_tested(self) -> list[Check]:
        return [check for check in self.checks if not check.tested]

    @property
    def undecided(self) -> list[Check]:
        return [check for check in self.checks if check.undecided]

    @property
    def verdict(self) -> Verdict:
        if self.failures:
            return "fail"
        return "pass" if self.tested and not self.undecided else "undecided"

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"

    @property
    def to_settle(self) -> list[str]:
        """What would turn an undecided gate into a pass or a failure, as sentences."""
        remedies = dict.fromkeys(check.remedy for check in self.undecided if not self.failures)
        return [f"To settle it, {remedy}." for remedy in remedies]

    @property
    def cause(self) -> str:
        """Why it is undecided. What could not be tested comes before what needs reading."""
        checks = sorted(self.undecided, key=lambda check: check.tested)
        cause = f"{checks[0].reason} ({checks[0].benchmark})" if checks else "nothing was tested"
        others = len({check.benchmark for check in checks}) - 1
        return f"{cause}, and on {counted(others, 'other benchmark')}" if others > 0 else cause

    @property
    def title(self) -> str:
        name, untested = "Strict gate" if self.limits.strict else "Gate", len(self.not_tested)
        if self.verdict == "undecided":
            return f"{name} undecided: {self.cause}"
        count = counted(len(self.checks) - untested, "check")
        title = f"{name} passed {count}" if self.passed else f"{name} failed {len(self.failures)} of {count}"
        return f"{title}; {untested:,} not tested" if untested else title

    @property
    def lines(self) -> list[str]:
        """Why it did not pass, or else what passed and is worth reading; then what was not tested, and the cautions."""
        if self.failures:
            found = _shortened([check.text for check in clearest_first(self.failures)])
        elif self.undecided:
            found = [*_shortened([check.text for check in self.undecided]), *self.to_settle]
        else:
            found = _shortened(list(self.remarks))
        return [*found, *(f"Not tested: {line}." for line in untested_lines(self.checks)), *self.cautions]

    def to_dict(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "passed": self.passed,
            "to_settle": self.to_settle,
            "gate": self.limits.gate,
            "harmless": [{"name": name, "base": base} for name, base in self.limits.harmless.models],
            "accepted": [check.to_dict() for check in self.accepted],
            "max_worsening": self.limits.max_worsening,
            "max_bias": self.limits.max_bias,
            "strict": self.limits.strict,
            "not_tested": len(self.not_tested),
            "checks": [check.to_dict() for check in self.checks],
            "cautions": list(self.cautions),
        }

    def __bool__(self) -> bool:
        return self.passed

    def to_frame(self) -> pd.DataFrame:
        """One row per check."""
        return pd.DataFrame([check.to_dict() for check in self.checks])

    def document(self) -> Document:
        return Document("", [Section("", [self.callout(), Only(View.FULL, lambda: [self.table()])])])

    @property
    def tone(self) -> Tone:
        return _TONES[self.verdict]

    def callout(self) -> Callout:
        return Callout(self.title, [Bullets(self.lines)], self.tone)

    def table(self) -> Table:
        rows: list[list[str | Cell]] = [
            [
                _status_cell(check),
                check.text,
                *("" if size is None else f"{size:.3g}" for size in (check.limit, check.could_miss)),
            ]
            for check in self.checks
        ]
        return Table("gate", self.title, ("Check", "Finding", "Limit", "Could miss"), rows, frame=self.to_frame())


def _status_cell(check: Check) -> str | Cell:
    if check.undecided:
        return Cell(check.status, "warning")
    return Cell(check.status, "better" if check.passed else "worse") if check.tested else check.status


def _shortened(texts: list[str]) -> list[str]:
    if len(texts) <= _MOST_LISTED + 1:
        return texts
    return [*texts[:_MOST_LISTED], f"And {len(texts) - _MOST_LISTED} more, which the report and the JSON list."]
