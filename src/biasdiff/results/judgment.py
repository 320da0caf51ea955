"""What got worse in a comparison, what got better and what could not be tested, whether or not a gate was asked for."""

from collections.abc import Sequence
from dataclasses import dataclass

from biasdiff.core import Note
from biasdiff.results.checks import findings
from biasdiff.results.gate_verdict import Check, GateVerdict, clearest_first
from biasdiff.results.parts import Compared
from biasdiff.stats.family import is_glaring, worse_alone


@dataclass(frozen=True)
class Judgment:
    """The gate's checks with no limit. A gate fails a model as worse only for what is in `worse`."""

    checks: list[Check]
    worse: list[Check]
    """Significant worsenings of any size, collapses and refusals, clearest first."""
    better: list[Check]
    """Significant gains, largest first."""
    suspect: list[Check]
    """Worsenings that are no finding, but are significant alone or glaring. Clearest first."""

    @property
    def reversed(self) -> list[Check]:
        return [check for check in self.checks if check.reversed]

    @property
    def not_tested(self) -> list[Check]:
        return [check for check in self.checks if not check.tested]


def judgment(parts: Sequence[Compared], remarks: Sequence[Note] = (), gate: GateVerdict | None = None) -> Judgment:
    """From a comparison's `parts` and `remarks`. Its `gate` adds failures of metrics that only its limits name."""
    found = findings(parts, remarks, None)
    checks = [one.check for one in found]
    places = {(check.benchmark, check.metric, check.group) for check in checks}
    named = [
        check
        for check in (() if gate is None else gate.failures)
        if check.code == "worse" and (check.benchmark, check.metric, check.group) not in places
    ]
    return Judgment(
        [*checks, *named],
        clearest_first([*(one.check for one in found if one.worse), *named]),
        sorted((one.check for one in found if one.better), key=lambda check: check.worsening or 0),
        clearest_first(filter(_is_suspect, checks)),
    )


def _is_suspect(check: Check) -> bool:
    if check.failed or (change := check.change) is None or (change.metric.bystander and not check.tested):
        return False
    return worse_alone(change) or is_glaring(change)
