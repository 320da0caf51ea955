"""Follow a training: every checkpoint in its folder, paired against the base."""

import os
from pathlib import Path

from biasdiff.api import keywords
from biasdiff.api.compare import comparison_of
from biasdiff.api.parameters import TrackCall
from biasdiff.core.options import verb
from biasdiff.results.track import Point, Track, gathered_notes
from biasdiff.runner.baseline import Baseline
from biasdiff.runner.checkpoints import attempt_each, find_checkpoints
from biasdiff.runner.running import Runner
from biasdiff.store import is_export


@verb(keywords.Track)
def track(call: TrackCall) -> Track:
    """Compare every checkpoint in a training's folder with the base, which is scored once.

    `base` is as for `compare`, and the `tuned_` options hold for every checkpoint.
    """
    baseline = Baseline(Path(call.base), call) if is_export(call.base) else None
    options = call.run_options(baseline.names if baseline else None, pairing=call.pairing, sides=call.sides)
    checkpoints, skipped = find_checkpoints(call.folder)
    if baseline:
        done, failed = attempt_each(
            checkpoints, lambda saved: comparison_of(baseline.score(saved.path, None, options), call.margin)
        )
    else:
        with Runner([call.base, *(saved.path for saved in checkpoints)], call.tokenizer, options) as runner:
            base = runner.model(0, "base")
            # With `precision` the last checkpoint sets the sample, so that the whole curve is on the same items.
            done, failed = attempt_each(
                checkpoints[::-1] if call.pairing.precision else checkpoints,
                lambda saved: comparison_of(
                    runner.score(base, runner.model(1 + checkpoints.index(saved), "tuned")), call.margin
                ),
            )
    points = tuple(Point(**vars(saved), comparison=done[saved]) for saved in checkpoints if saved in done)
    remarks = (*skipped, *failed, *gathered_notes(points, [point.comparison.remarks for point in points]))
    last = points[-1].comparison
    return Track(last.base, os.fspath(call.folder), points, last.parts, remarks, call.margin)
