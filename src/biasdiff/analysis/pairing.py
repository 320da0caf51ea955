"""Compare stored runs, item by item."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import replace

import pandas as pd

from biasdiff import benchmarks, stats
from biasdiff.analysis.answered import answered, groups_of, outcome_groups
from biasdiff.analysis.measuring import model_notes
from biasdiff.analysis.notes import both_sides, pair_notes, run_notes
from biasdiff.analysis.results import Compared, Comparison
from biasdiff.core import ALL, Change, InputError, ModelCard, Note
from biasdiff.store import Run

_KEYS = ["id", "variation"]


def paired_rows(base: Run, tuned: Run) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The items that both runs have, in one order. Runs of different items under the same ids are refused."""
    first, second = base.record, tuned.record
    both = f"The runs of {first.model.name} and {second.model.name}"
    if (first.benchmark, first.benchmark_version) != (second.benchmark, second.benchmark_version):
        raise InputError(
            f"{both} are of {first.benchmark} version {first.benchmark_version} and {second.benchmark} version "
            f"{second.benchmark_version}. Measure both on the same benchmark with this release."
        )
    hashes = [{source.sha256 for source in record.sources} for record in (first, second)]
    if not (hashes[0] <= hashes[1] or hashes[1] <= hashes[0]):  # One side may have read shots besides.
        name = next(source.name for source in second.sources if source.sha256 not in hashes[0])
        raise InputError(f"{both} read different data for {first.benchmark} ({name}). Measure both on the same files.")
    if first.settings["columns"] != second.settings["columns"]:
        raise InputError(f"{both} read different columns of their table. Measure both with the same --column options.")
    if base.rows[_KEYS].equals(tuned.rows[_KEYS]):
        return base.rows, tuned.rows
    common = base.rows[_KEYS].merge(tuned.rows[_KEYS])
    if common.empty:
        raise InputError(
            f"{both} share no item of {first.benchmark}. Measure both with the same options, --seed and file names."
        )
    return common.merge(base.rows, on=_KEYS, how="left"), common.merge(tuned.rows, on=_KEYS, how="left")


def compare_runs(
    pairs: Sequence[tuple[Run, Run]],
    margin: float = 2.0,
    cards: Sequence[ModelCard] | None = None,
    notes: Iterable[Note] = (),
) -> Comparison:
    """(base, tuned) runs, a pair per benchmark. `cards` name the two models as they are called now."""
    parts = [_contrasted(base, tuned) for base, tuned in pairs]
    judged = iter(stats.judge([change for part in parts for change in part.changes], margin))
    for at, part in enumerate(parts):
        changes = tuple(itertools.islice(judged, len(part.changes)))
        whole = {change.metric.name: change for change in changes if change.group == ALL}
        found = [*(part.benchmark.explain(whole) if len(part.base_rows) else ()), *part.notes]
        parts[at] = replace(
            part, changes=changes, notes=tuple(replace(n, benchmark=part.benchmark.name) for n in found)
        )
    cards = cards or [run.record.model for run in pairs[0]]
    return Comparison(cards[0].name, cards[1].name, tuple(parts), (*model_notes(cards), *notes), margin)


def _contrasted(base: Run, tuned: Run) -> Compared:
    benchmark = benchmarks.get(base.record.benchmark)
    common = paired_rows(base, tuned)
    base_rows, tuned_rows = answered(*common)
    changes = stats.contrast(base_rows, tuned_rows, groups_of(benchmark, base_rows))
    if groups := outcome_groups([base.record, tuned.record]):
        changes += stats.contrast(*common, groups)
    notes = both_sides(run_notes(benchmark, base.record, common[0]), run_notes(benchmark, tuned.record, common[1]))
    notes += pair_notes(base, tuned, *common)
    for metric in benchmark.metrics:
        if (column := metric.needs_equal) and len(base_rows) and not base_rows[column].equals(tuned_rows[column]):
            text = f"The two models differ in {column}, so {metric.name} cannot be compared. Go by the other metrics."
            notes.append(Note("not-comparable", text, warning=True))
            changes = [
                Change(metric, one.group, one.base, one.tuned, None, None, None, None, one.n)
                if one.metric == metric
                else one
                for one in changes
            ]
    return Compared(benchmark, base, tuned, base_rows, tuned_rows, tuple(changes), tuple(notes))
