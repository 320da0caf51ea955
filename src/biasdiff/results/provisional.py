"""One line on a benchmark that is finished while others still run."""

from biasdiff import benchmarks, stats
from biasdiff.core import ALL, Change, Group
from biasdiff.results import phrasing as say
from biasdiff.store import Run
from biasdiff.store.rows import answered, paired_rows


def provisional_line(base: Run, tuned: Run, margin: float) -> str:
    """The totals alone, uncorrected for the benchmarks to come, so it only says how they look."""
    benchmark = benchmarks.get(base.record.benchmark)
    start, sides = f"So far, {benchmark.name}:", answered(*paired_rows(base, tuned))
    if benchmark.adaptive:
        confirmed, _ = benchmark.adaptive.findings(*paired_rows(base, tuned))
        return f"{start} {' '.join(finding.summary for finding in confirmed) or 'no group is treated differently.'}"
    if sides[0].empty:
        return f"{start} no item has an answer from both models."
    if any(note.code in ("uninformative", "collapsed") for rows in sides for note in benchmark.review(rows)):
        return f"{start} a model does not do the task, so its scores say little."
    metrics = tuple(metric for metric in benchmark.metrics if metric.headline and not metric.needs_equal)
    changes = stats.judge(stats.contrast(sides[0], sides[1], [Group(ALL, metrics)]), margin)
    if not (defined := [change for change in changes if change.worsening is not None]):
        return f"{start} done."
    change = max(defined, key=_gravity)
    looks = f"looks {change.direction}" if change.verdict == "changed" and change.direction else "no clear change"
    return f"{start} {say.plain(change.metric)} went from {say.base_to_tuned(change)} ({looks} overall)."


def _gravity(change: Change) -> tuple[bool, bool, float]:
    changed = change.verdict == "changed"
    return changed and change.direction == "worse", changed, (change.worsening or 0) / change.metric.margin_scale
