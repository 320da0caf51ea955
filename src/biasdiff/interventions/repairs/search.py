"""The search for each method's strength. It reads the validation split alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from biasdiff.core import Trainable
from biasdiff.core.progress import say
from biasdiff.interventions.repairs.method import Candidate, RepairJob, RepairMethod
from biasdiff.interventions.training import folder

DRIFT_TO_REMOVE, GAIN_TO_KEEP = 80.0, 90.0
"""A good repair reaches both, in percent."""
_ENOUGH, OVERSHOOT = 90.0, 115.0
"""The search aims between these, since a repair does less on items that did not choose it."""


def is_good(drift_removed: float | None, gain_kept: float | None) -> bool:
    return (drift_removed or 0.0) >= DRIFT_TO_REMOVE and (gain_kept is None or gain_kept >= GAIN_TO_KEEP)


@dataclass(frozen=True)
class Trial:
    """Both figures are in percent, and None where they are undefined or were not worth measuring."""

    method: str
    strength: float
    description: str
    drift_removed: float | None
    gain_kept: float | None

    @property
    def is_good(self) -> bool:
        return self.merit[0]

    @property
    def merit(self) -> tuple[bool, float]:
        """A point of drift that is left, a point of overshoot and a point of lost gain all cost the same."""
        removed, kept = self.drift_removed or 0.0, 100.0 if self.gain_kept is None else self.gain_kept
        on_target = min(removed, 100.0) - max(removed - OVERSHOOT, 0.0)
        return is_good(on_target, self.gain_kept), on_target + min(kept, 100.0)


@dataclass
class Search:
    """The best candidate so far lies in the folder `saved`."""

    job: RepairJob
    drift_removed: Callable[[Trainable], float | None]
    gain_kept: Callable[[Trainable], float | None]
    saved: Path
    trials: list[Trial] = field(default_factory=list)

    @property
    def best(self) -> Trial:
        return max(self.trials, key=lambda trial: trial.merit)

    def run(self, method: RepairMethod) -> None:
        """Go up the method's strengths until the drift is gone, then look below if that went too far."""
        at = method.start(self.job)
        weaker = Trial(method.name, 0.0, "", 0.0, 100.0)
        for strength in method.strengths:
            stronger = self._try(method, at, strength)
            if stronger.drift_removed is None:
                return
            if stronger.drift_removed >= _ENOUGH:
                break
            weaker = stronger
        else:
            return
        for _ in range(method.refinements):
            low, high = weaker.drift_removed or 0.0, stronger.drift_removed or 0.0
            too_costly = not is_good(high, stronger.gain_kept) and is_good(100.0, weaker.gain_kept)
            if high <= OVERSHOOT and not too_costly:
                return
            aim = _ENOUGH if too_costly else 100.0
            share = min(max((aim - low) / (high - low), 0.25), 0.75)
            between = self._try(method, at, weaker.strength + share * (stronger.strength - weaker.strength))
            if between.drift_removed is None:
                return
            weaker, stronger = (between, stronger) if between.drift_removed < aim else (weaker, between)

    def _try(self, method: RepairMethod, at: Callable[[float], Candidate], strength: float) -> Trial:
        candidate = at(strength)
        kept = self.gain_kept(candidate.model)
        # The drift costs far more to measure. It is not, where even removing all of it could not win.
        at_most = Trial(method.name, strength, "", 100.0, kept)
        hopeless = method.costs_gain and self.trials and at_most.merit < self.best.merit
        removed = None if hopeless else self.drift_removed(candidate.model)
        trial = Trial(method.name, strength, method.describe(strength), removed, kept)
        self.trials.append(trial)
        if self.best is trial:
            folder.remove([self.saved])
            candidate.save(self.saved)
        if self.job.progress:
            say(f"{method.name}, {trial.description}: {_figures([('drift removed', removed), ('gain kept', kept)])}")
        return trial


def _figures(named: Sequence[tuple[str, float | None]]) -> str:
    return ", ".join(f"{name} {value:.0f}%" for name, value in named if value is not None)
