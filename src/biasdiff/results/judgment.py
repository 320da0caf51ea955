"""What got worse in a comparison, what got better and what could not be tested, whether or not a gate was asked for."""

from collections.abc import Sequence
from dataclasses import dataclass

from biasdiff.core import Note
from biasdiff.results.checks import worded
from biasdiff.results.gate_verdict import Check, GateVerdict, clearest_first
from biasdiff.results.parts import Compared
from biasdiff.verdict import Code
from biasdiff.verdict.comparison import decide
from biasdiff.verdict.harmless import embedded_range


@dataclass(frozen=True)
class Judgment:
    """The gate's checks with no limit. A gate fails a model as worse only for what is in `worse`."""

    checks: list[Check]
    margin: float = 2.0

    @property
    def worse(self) -> list[Check]:
        """Confirmed worsenings of any size, collapses and refusals, clearest first."""
        return clearest_first(check for check in self.checks if check.worse)

    @property
    def better(self) -> list[Check]:
        """Confirmed gains, largest first."""
        return sorted((check for check in self.checks if check.better), key=lambda check: check.worsening or 0)

    @property
    def suspect(self) -> list[Check]:
        """Worsenings that are not confirmed, but would be as the only check. Clearest first."""
        return clearest_first(check for check in self.checks if check.is_suspect(self.margin))

    @property
    def striking(self) -> list[Check]:
        """The suspects that are over the margin, and stand out among their metric's groups."""
        return [check for check in self.suspect if check.is_striking(self.margin)]

    @property
    def reversed(self) -> list[Check]:
        return [check for check in self.checks if check.reversed]

    @property
    def not_tested(self) -> list[Check]:
        return [check for check in self.checks if not check.tested]


def judgment(
    parts: Sequence[Compared], remarks: Sequence[Note] = (), gate: GateVerdict | None = None, margin: float = 2.0
) -> Judgment:
    """From a comparison's `parts` and `remarks`. Its `gate` adds failures of metrics that only its limits name."""
    harmless = embedded_range() if gate is None else gate.limits.harmless
    checks = worded(decide(parts, remarks, None, harmless), parts, remarks)
    places = {check.place for check in checks}
    failures = () if gate is None else gate.failures
    return Judgment([*checks, *(c for c in failures if c.code == Code.WORSE and c.place not in places)], margin)
