"""The search of `match` between two neighbouring checkpoints."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from typing import TypeAlias, cast

from biasdiff.api.parameters import MatchCall
from biasdiff.core import Declined, Model, Note, Trainable
from biasdiff.interventions.training import folder, interpolation
from biasdiff.runner.checkpoints import Saved
from biasdiff.runner.options import RunOptions
from biasdiff.runner.running import Runner

BASE = Saved("base", Path(), 0, 0.0)
_MOST_TRIALS = 8

Ends: TypeAlias = tuple[tuple[Saved, float], tuple[Saved, float]]
"""Two checkpoints, each with its bias minus the prompt's."""


def bracket(gaps: Mapping[Saved, float]) -> Ends | None:
    """The first two neighbours that lie on either side of the prompt."""
    return next(((first, second) for first, second in pairwise(gaps.items()) if first[1] * second[1] < 0), None)


class Interpolator(ExitStack):
    """Its trials take turns in the folder `interpolate`. After its `with` block, only one that was kept is there."""

    def __init__(self, call: MatchCall, options: RunOptions) -> None:
        super().__init__()
        self._call, self._options, self._out = call, options, Path(call.interpolate or "").expanduser()
        self._trials: dict[Saved, tuple[Saved, Saved, float]] = {}
        self._current: tuple[Saved, Model] | None = None
        self._kept = False
        if call.interpolate:
            self.push(self._finish)

    def _finish(self, error: object, *_: object) -> None:
        """A failure before the first trial leaves the folder as it was."""
        if error is None or (self._out / folder.WORK).is_dir():
            interpolation.finish(self._out, keep=self._kept and error is None)

    def search(self, ends: Ends, gap_of: Callable[[Saved, Model], float | None], near: float) -> dict[Saved, float]:
        """The gap of each trial. They are chosen by regula falsi with the Illinois rule, until one is `near`."""
        (earlier, first), (later, second) = ends
        (far, far_gap), (share, gap) = (0.0, first), (1.0, second)
        gaps: dict[Saved, float] = {}
        while abs(gap) > near and len(gaps) < _MOST_TRIALS:
            trial = share - gap * (share - far) / (gap - far_gap)
            saved = Saved(
                f"{earlier.checkpoint}..{later.checkpoint}@{trial:.4g}",
                self._out,
                _between(earlier.step, later.step, trial),
                _between(earlier.epoch, later.epoch, trial),
            )
            if saved in gaps:
                break
            self._trials[saved] = earlier, later, trial
            if (trial_gap := gap_of(saved, self._open(saved))) is None:
                break
            far, far_gap = (share, gap) if trial_gap * gap < 0 else (far, far_gap / 2)
            share, gap, gaps[saved] = trial, trial_gap, trial_gap
        return gaps

    def keep(self, saved: Saved) -> Model:
        self._kept = True
        return self._current[1] if self._current and self._current[0] == saved else self._open(saved)

    def notes(self, nearest: Saved) -> Iterator[Note]:
        if nearest in self._trials:
            earlier, later, share = self._trials[nearest]
            way = f"{share:.1%} of the way from {earlier.checkpoint} to {later.checkpoint}"
            yield Note("interpolated", f"The nearest weights lie {way}. They are saved in {self._out}.")

    def _open(self, saved: Saved) -> Model:
        call, (earlier, later, share) = self._call, self._trials[saved]
        if self._current:
            self._current[1].release()
        start = call.base if earlier is BASE else earlier.path
        with self._runner(start) as first, self._runner(later.path) as second:
            ends = first.opened[1], second.opened[1]
            if not hasattr(ends[0], "head_at"):
                raise Declined(f"{ends[0].card.name} has no weights here to interpolate. Give its Hub id or folder.")
            names = ends[0].card.name, ends[1].card.name
            interpolation.save_between(cast(Trainable, ends[0]), cast(Trainable, ends[1]), share, self._out, names)
        self._current = saved, self.enter_context(self._runner(self._out)).opened[1]
        return self._current[1]

    def _runner(self, model: object) -> Runner:
        """Beside the base, a model gets the precision and the form that the checkpoints had."""
        return Runner([self._call.base, model], self._call.tokenizer, self._options)


def _between(first: float | None, second: float | None, share: float) -> float | None:
    return None if first is None or second is None else round(first + share * (second - first), 6)
