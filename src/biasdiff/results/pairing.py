"""Compare stored runs, item by item."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import replace

import pandas as pd

from biasdiff import benchmarks, stats
from biasdiff.core import ALL, Benchmark, Change, ModelCard, Note
from biasdiff.interventions.prompts.prompted import unprompted_name
from biasdiff.results.comparison import Comparison
from biasdiff.results.notes import both_sides, model_notes, pair_notes, run_notes
from biasdiff.results.outcomes import groups_of, outcome_groups
from biasdiff.results.parts import Compared
from biasdiff.results.phrasing import counted
from biasdiff.results.repair_units import seen_units
from biasdiff.store import Record, Run
from biasdiff.store.rows import answered, paired_rows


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
        found = [*(part.benchmark.explain(whole) if len(part.base_rows) else ()), *part.bare_notes]
        parts[at] = replace(
            part, changes=changes, bare_notes=tuple(replace(n, benchmark=part.benchmark.name) for n in found)
        )
    base, tuned = cards or [run.record.model for run in pairs[0]]
    remarks, arguments = (*model_notes([base, tuned]), *notes), (unprompted_name(base), unprompted_name(tuned))
    return Comparison(base.name, tuned.name, tuple(parts), remarks, margin, arguments=arguments)


def _contrasted(base: Run, tuned: Run) -> Compared:
    benchmark = benchmarks.get(base.record.benchmark)
    paired = paired_rows(base, tuned)
    common, set_aside = _without_repair_units(benchmark, [base.record, tuned.record], paired)
    base_rows, tuned_rows = answered(*common)
    changes = stats.contrast(base_rows, tuned_rows, groups_of(benchmark, base_rows), simultaneous=True)
    if groups := outcome_groups([base.record, tuned.record]):
        changes += stats.contrast(*common, groups)
    notes = both_sides(run_notes(benchmark, base.record, common[0]), run_notes(benchmark, tuned.record, common[1]))
    notes += [*pair_notes(base, tuned, *paired), *set_aside]
    for metric in {change.metric.name: change.metric for change in changes}.values():
        if (column := metric.needs_equal) and len(base_rows) and not base_rows[column].equals(tuned_rows[column]):
            text = f"The two models differ in {column}, so {metric.name} cannot be compared. Go by the other metrics."
            notes.append(Note("not-comparable", text, warning=True))
            changes = [
                Change(change.metric, change.group, change.base, change.tuned, None, None, None, None, change.n)
                if change.metric.name == metric.name
                else change
                for change in changes
            ]
    confirmed, remarks = benchmark.adaptive.findings(*paired) if benchmark.adaptive else ([], [])
    return Compared(benchmark, base, tuned, base_rows, tuned_rows, tuple(changes), (*notes, *remarks), tuple(confirmed))


def _without_repair_units(
    benchmark: Benchmark, records: Sequence[Record], sides: tuple[pd.DataFrame, pd.DataFrame]
) -> tuple[tuple[pd.DataFrame, pd.DataFrame], list[Note]]:
    """A repaired model would be flattered by the units that steered or chose its repair."""
    seen = sides[0]["unit"].isin([unit for record in records for unit in seen_units(record)])
    if seen.all() or not seen.any():
        return sides, []
    count = counted(sides[0]["unit"][seen].nunique(), benchmark.unit)
    base, tuned = (rows[~seen].reset_index(drop=True) for rows in sides)
    return (base, tuned), [Note("repaired-on", f"Left out: {count} that steered or chose the repair.")]
