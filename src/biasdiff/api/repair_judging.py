"""What a saved repair is found to do, on items that had no part in it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from biasdiff import benchmarks
from biasdiff.api import repair_samples as samples
from biasdiff.api.drift import Drift
from biasdiff.api.repair_parameters import RepairCall
from biasdiff.core import Change, Note, Trainable
from biasdiff.interventions.prompts.prompted import prompt_options
from biasdiff.results.commands import asked
from biasdiff.results.comparison import Comparison
from biasdiff.results.gate_verdict import Check, untested_lines
from biasdiff.results.judgment import judgment
from biasdiff.results.pairing import compare_runs
from biasdiff.results.phrasing import label
from biasdiff.runner.running import Runner
from biasdiff.store import Record, Run

_SPOILT = ("uninformative", "collapsed", "empty-replies")
"""Warnings under which equal treatment is worth nothing."""


def compare_again(
    call: RepairCall,
    compared: Sequence[tuple[Runner, Comparison]],
    repaired: Trainable,
    drift: Drift,
    used: Collection[str],
) -> Comparison:
    """The base against the repaired model, on the tuned model's samples less the units that made the repair."""
    pairs = []
    for runner, comparison in compared:
        for part in comparison.parts:
            left_out = used if part.benchmark.name == drift.benchmark.name else ()
            if len(wanted := part.tuned.rows[~part.tuned.rows["unit"].isin(left_out)]):
                rows = samples.score_again(runner, repaired, part.tuned, wanted, call.storage.progress)
                pairs.append((part.base, Run(part.tuned.record, partial(rows.copy))))
    cards = [compared[0][1].parts[0].base.record.model, replace(repaired.card, name="the repaired model")]
    return compare_runs(pairs, call.margin, cards)


def harms(before: Sequence[Comparison], after: Comparison, drift: Drift) -> dict[str, Any]:
    """What is worse in the repaired model than in the base. A harm has moved if the tuned model had less of it."""
    judged, now = [judgment(each.parts, each.remarks) for each in before], judgment(after.parts, after.remarks)
    earlier = {_place(one): one for each in judged for one in each.checks}
    known = {_place(one) for each in judged for one in (*each.worse, *each.reversed)}

    def is_large(check: Check) -> bool:
        return check.change is None or (check.worsening or 0.0) > after.margin * check.change.metric.margin_scale

    def grew(check: Check) -> bool:
        if check.change is None or (was := earlier.get(_place(check))) is None:
            return _place(check) not in known
        # Where the tuned model was clearly worse too, the rise beyond it has to be clear as well.
        size = check.change.worsening_low if _place(check) in known else check.worsening
        return (size or 0.0) > (was.worsening or 0.0)

    own = drift.benchmark.name, drift.change.metric.name, drift.change.group
    warned = {(note.benchmark, note.code) for each in before for note in warnings(each)}
    spoilt = [note for note in warnings(after) if note.code in _SPOILT and (note.benchmark, note.code) not in warned]
    moved = [check for check in now.worse if is_large(check) and grew(check)]
    turned = [check for check in now.reversed if _place(check) not in known and check not in now.worse]
    return {
        "checked": [part.benchmark.name for part in after.parts],
        "moved": [
            *(check.text for check in moved),
            *(f"{one.benchmark} {one.metric} ({one.group}) now leans the other way" for one in turned),
            *(f"{note.benchmark}: {note.text}" for note in spoilt),
        ],
        "remaining": [check.text for check in now.worse if check not in moved],
        "persists": any(_place(check) == own and is_large(check) for check in now.worse),
        "untested": untested_lines(now.checks),
    }


def _place(check: Check) -> tuple[str, str | None, str]:
    return check.benchmark, check.metric, check.group


def warnings(comparison: Comparison) -> list[Note]:
    """Those on the second model's answers."""
    return [note for part in comparison.parts for note in part.bare_notes if note.warning and note.side != "base"]


def drift_facts(drift: Drift, found: Sequence[Change]) -> dict[str, Any]:
    metric, values = drift.change.metric, (found[0].base, found[0].tuned, found[1].tuned) if found else (None,) * 3
    return {
        "benchmark": drift.benchmark.name,
        "metric": metric.name,
        "label": label(metric),
        "group": drift.change.group,
        **dict(zip(("base", "tuned", "repaired"), values, strict=True)),
        "reversed": samples.is_reversed(found),
    }


def gate_options(call: RepairCall, record: Record, used: int, after: Comparison) -> dict[str, Any] | None:
    """For a `compare` that gates the same drift on a whole default sample, beside the units which it will leave out.

    None where there are no more units, and those that judged the repair were too few for any check.
    """
    options = {**(asked([record]) or {}), **prompt_options(record.model), "max_worsening": call.margin}
    if record.units < record.available:
        wanted = max(record.units, benchmarks.get(record.benchmark).default_limit or 0)
        return options | {"limit": min(wanted + used, record.available)}
    checks = judgment(after.parts, after.remarks).checks
    return options if any(check.tested for check in checks if check.benchmark == record.benchmark) else None


def replies(drift: Drift, units: Collection[str], repaired: pd.DataFrame) -> Iterator[dict[str, str]]:
    """Prompts on which the tuned model's reply showed the harm, with what the repaired model replies."""
    base, tuned = (samples.rows_of(drift, rows, units) for rows in (drift.base_rows, drift.tuned_rows))
    after = repaired.set_index(["id", "variation"])
    for one in list(drift.benchmark.replies.harmed(base, tuned, drift.change.group))[:6]:
        row = after.loc[one.id, one.variation]
        yield {"prompt": str(row["text"]), "tuned": one.written.strip(), "repaired": str(row["written"]).strip()}
