"""The curves of a tracked training: as tables and sentences, and as the page's plots."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import pandas as pd

from biasdiff.core import Change, Note
from biasdiff.document import Figure, Folded, Panels, Section, Table, plots
from biasdiff.results import phrasing as say
from biasdiff.results.layout import findings, listing
from biasdiff.results.layout.breakdown import from_base
from biasdiff.results.parts import Compared
from biasdiff.runner.checkpoints import Saved

Series: TypeAlias = Sequence[tuple[Saved, Change]]
"""One metric at each checkpoint."""
_LEAD = (
    "Each checkpoint against the base. The band is the 95% interval of the change, drawn from the base; a coloured "
    "marker is significant. There is no correction for the number of checkpoints, so trust a trend more than a point."
)


def listed(part: Compared, every: Sequence[Series], notes: Sequence[Note], details: bool) -> Section:
    """For each main metric, or with `details` for every metric, a table with a line per checkpoint."""
    tables = [_table(series) for series in every if details or findings.is_main(series[0][1].metric)]
    sentences = [_sentence(series) for series in every if series[0][1].metric.headline]
    own = findings.note_list((note for note in notes if note.benchmark == part.benchmark.name), details, sentences)
    return listing.section(part, [*tables, *own, findings.small_print(part, findings.overall(part), details)])


def _table(series: Series) -> Table:
    metric = series[0][1].metric
    models = [(_place(saved), change) for saved, change in series]
    return findings.against_base(metric.name, ("Step", "Epoch", findings.named(metric)), models)


def _place(saved: Saved) -> tuple[str, str]:
    step = saved.checkpoint if saved.step is None else f"{saved.step:,}"
    return step, "" if saved.epoch is None else f"{saved.epoch:.2f}"


def _sentence(series: Series) -> str:
    """Since when the change has held. A change that came and went may be one of many tests coming out by chance."""
    last = series[-1][1]
    name = say.capitalised(last.metric)
    if last.verdict == "changed" and last.change is not None:
        since = len(series)
        while since and (one := series[since - 1][1]).verdict == "changed" and (one.change or 0) * last.change > 0:
            since -= 1
        moved = f"{say.size(last.change, last.metric)} {'above' if last.change > 0 else 'below'} the base"
        return f"{name} ends {moved}, and has differed from it since {series[since][0].checkpoint}."
    if changed := sum(change.verdict == "changed" for _, change in series):
        return f"{name} differs from the base at {changed} of {len(series)} checkpoints, but not at the last."
    if all(change.verdict == "unchanged" for _, change in series):
        return f"{name} held steady throughout."
    return f"{name} shows no clear change at any checkpoint."


def plotted(every: Mapping[str, Sequence[Series]], frame: pd.DataFrame) -> Section:
    """For each benchmark, a panel for each headline metric and for those that they cannot be read without."""
    main = [(name, series) for name, own in every.items() for series in own if findings.is_main(series[0][1].metric)]
    rows = [
        [saved.checkpoint, benchmark, findings.named(change.metric), *findings.cells(change).values()]
        for benchmark, series in main
        for saved, change in series
    ]
    headers = ("Checkpoint", "Benchmark", "Metric", *findings.cells(main[0][1][0][1]))
    table = Folded("The figures by checkpoint", [Table("training", "By checkpoint", headers, rows, frame=frame)])
    return Section("Over training", [Panels([_curve(name, series) for name, series in main]), table], _LEAD)


def _curve(benchmark: str, series: Series) -> Figure:
    points, changes = zip(*series, strict=True)
    first = changes[0]
    steps = [point.step for point in points if point.step is not None]
    by_step = len(set(steps)) == len(points)
    x = [0, *(steps if by_step else range(1, len(points) + 1))]
    every = len(points) // 12 + 1
    names = dict(zip(map(float, x), ["base", *(point.checkpoint for point in points)], strict=True))
    ticks = None if by_step else {place: name for place, name in names.items() if (x[-1] - place) % every == 0}
    low, high = zip((first.base, first.base), *map(from_base, changes), strict=True)
    values = [first.base, *(change.tuned for change in changes)]
    label = say.label(first.metric)
    return plots.curves(
        f"training-{benchmark}-{first.metric.name}",
        f"{benchmark}: {findings.named(first.metric)}",
        [plots.Curve(label, x, values, low, high, ["steady", *map(findings.tone, changes)])],
        "Training step" if by_step else "Checkpoint",
        label,
        levels={} if first.base is None else {"base": first.base},
        ticks=ticks,
    )
