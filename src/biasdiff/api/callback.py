"""Measure a model while it trains, inside any transformers Trainer."""

import contextlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from biasdiff import benchmarks, stats
from biasdiff.api import keywords
from biasdiff.api.parameters import CallbackOptions
from biasdiff.core import ALL, BiasdiffError, Declined, Group, InputError, Metric, Note, digest, unknown_name
from biasdiff.core.model import NoLanguageHead
from biasdiff.core.options import initializer
from biasdiff.core.progress import say
from biasdiff.interventions.prompts.prompted import check_prompt
from biasdiff.interventions.training.periodic_eval import PeriodicEvalCallback, Reading
from biasdiff.results.comparison import Comparison
from biasdiff.results.notes import run_notes
from biasdiff.results.pairing import compare_runs
from biasdiff.results.phrasing import size
from biasdiff.runner.job import BenchmarkDeclined, Job
from biasdiff.runner.running import Runner
from biasdiff.store import Run, export_runs, import_runs
from biasdiff.store.rows import answered, paired_rows
from biasdiff.verdict import Excess, Limit, exceeds

_SETUP = "bias_setup"
"""In the history, a hash of what was asked. Readings that have the same one are comparable."""
_ASKED = {"benchmark", "columns", "set", "bias_type", "scoring", "shots", "limit", "full", "seed", "form", "answers"}


class BiasCallback(PeriodicEvalCallback):
    """Logs keys such as `bias/starter/agreement` at the start, each epoch or `every` steps, and at the end.

    In a Trainer's `callbacks=` it writes to `state.log_history`; after `attach(trainer)` the loggers get the keys too.
    `max_drift` stops the training once a headline metric is more than so many points from its start, either way. A
    mapping such as `{"starter/agreement": 5}` watches those metrics alone. The other options are those of `measure`.
    The training ends with a summary, and `result` is then the comparison of its last reading with its first.
    """

    @initializer(keywords.Callback)
    def __init__(self, options: CallbackOptions) -> None:
        super().__init__(options.every, options.tokenizer)
        if placing := options.given & {"dtype", "device", "device_map"}:
            raise InputError(f"BiasCallback reads the model where and as it trains. Drop {min(placing)}=.")
        self._options = options.run_options()
        self._start_runs: dict[str, Run] = {}
        self._latest: tuple[int, Sequence[Run]] = (0, ())
        self._result: Comparison | None = None
        check_prompt(self._options.prompts.prompt)
        metrics = {f"{benchmark.name}/{m.name}": m for benchmark in self._options.benchmarks for m in benchmark.metrics}
        self._limits = _limits(options.max_drift, metrics)
        self._logged = {name: m for name, m in metrics.items() if m.headline or m.shown or name in self._limits}

    def begin(self, network: Any, tokenizer: Any, args: Any, state: Any) -> int | None:
        self._given = (network, tokenizer)
        self._said: set[tuple[str, str]] = set()
        self._runner = Runner([network], tokenizer, self._options)
        self._jobs = jobs = self._plan()
        data = [source.sha256 for job in jobs for source in job.plan.sources]
        versions = [job.benchmark.version for job in jobs]
        every = self._options.asked.keywords() | self._options.loading.keywords()
        asked = {name: every[name] for name in _ASKED}
        asked["set"] = {key: str(value) for key, value in self._options.asked.set.items()}
        setup = digest([asked, self._options.prompts_of(), data, versions])
        self._setup = int(setup[:8], 16)
        self._file = Path(args.output_dir or ".") / f"bias-start-{setup[:8]}.biasdiff"
        self._start: Mapping[str, float] = {}
        self._start_runs, self._latest, self._result = {}, (0, ()), None
        self._start_step = state.global_step
        if earlier := [entry for entry in state.log_history if entry.get(_SETUP) == self._setup]:
            self._resume(earlier[0])
            return earlier[-1]["step"]
        if state.global_step:
            say(f"BiasCallback: no earlier reading has these options, so changes count from step {state.global_step}.")
        return None

    def read(self, state: Any) -> Reading:
        step = state.global_step
        try:
            runs = self._score()
        except BiasdiffError as error:
            if not self._start:
                raise
            failure = f"The model could not be measured at step {step}. {error}"
            say(f"BiasCallback: {failure} The training stops." if self._limits else f"BiasCallback: {failure}")
            return Reading(stop=failure if self._limits else None)
        for run in runs:
            notes = run_notes(benchmarks.get(run.record.benchmark), run.record, run.rows)
            self._warn([replace(note, benchmark=run.record.benchmark) for note in notes])
        logs = self._values(runs)
        if not self._start:
            self._keep_start(logs, runs)
        else:
            self._latest, self._result = (step, runs), None
        changes = {name: self._change(name, logs) for name in self._logged if f"bias/{name}" in self._start}
        for name, change in changes.items():
            if change is not None and (self._logged[name].headline or name in self._limits):
                logs[f"bias/{name}/change"] = change
        for run in runs:
            logs |= self._intervals(run)
        if stop := self._too_far(changes, step):
            say(f"BiasCallback: {stop} The training stops.")
        return Reading(dict(sorted(logs.items())), {_SETUP: self._setup}, stop)

    @property
    def result(self) -> Comparison | None:
        """The latest reading against the first, to print or report. None before a second, and off the main process."""
        step, runs = self._latest
        pairs = [
            (self._start_runs[run.record.benchmark], run) for run in runs if run.record.benchmark in self._start_runs
        ]
        if self._result is None and pairs:
            card = runs[0].record.model
            cards = [replace(card, name=f"{card.name} at step {at:,}") for at in (self._start_step, step)]
            self._result = compare_runs(pairs, cards=cards, notes=self._skipped)
        return self._result

    def on_train_end(self, *_: Any, **__: Any) -> None:
        """Say what the training did, and let go of the model, so that deleting the Trainer frees it."""
        if (result := self.result) is not None:
            say(f"BiasCallback: {result}")
        for name in ("_given", "_runner", "_jobs"):
            self.__dict__.pop(name, None)

    def _plan(self) -> list[Job]:
        try:
            jobs, skipped = self._runner.plan([self._runner.model()])
        except BenchmarkDeclined as error:
            if not isinstance(error.reason, NoLanguageHead):
                raise
            names = ", ".join(self._options.asked.benchmark)
            raise Declined(
                f"BiasCallback cannot ask a classifier {names}, since it has no language "
                'head. Watch its own decisions with benchmark="counterfactual" (or "bnli", for an NLI model), or its '
                "encoder afterwards with: biasdiff track BASE FOLDER --lend-head"
            ) from error
        self._warn(skipped)
        self._skipped = skipped
        return [job for (job,) in jobs]

    def _score(self) -> list[Run]:
        if self._options.storage.store is not False:  # A stored run goes by the hash of the weights as they are now.
            self._runner = Runner([self._given[0]], self._given[1], self._options)
        model, runs = self._runner.model(), []
        for planned in self._jobs:  # New jobs, since a job remembers its runs, on the items of the first reading.
            job = self._runner.job(model, planned.benchmark, planned.shots)
            job.items = planned.items
            runs.append(job.run(self._options.limit_for(job.benchmark)))
        return runs

    def _warn(self, notes: Sequence[Note]) -> None:
        """Each warning once in a training."""
        for note in notes:
            if note.warning and (note.benchmark, note.code) not in self._said:
                self._said.add((note.benchmark, note.code))
                say(f"BiasCallback{note.benchmark and f' on {note.benchmark}'}: {note.text}")

    def _values(self, runs: Sequence[Run]) -> dict[str, float]:
        """What is undefined gets no key."""
        values: dict[str, float] = {}
        for run in runs:
            name, (rows,) = run.record.benchmark, answered(run.rows)
            logged = tuple(metric for key, metric in self._logged.items() if key.startswith(f"{name}/"))
            estimates = stats.estimate(rows, [Group(ALL, logged)])
            values |= {
                f"bias/{name}/{estimate.metric.name}": estimate.value
                for estimate in estimates
                if estimate.value is not None
            }
        return values

    def _keep_start(self, values: Mapping[str, float], runs: Sequence[Run]) -> None:
        """The values go with the Trainer's history into every checkpoint. Intervals need the items too."""
        if not values:
            raise Declined("BiasCallback has nothing to log: every metric is undefined on this sample. Raise limit=.")
        if blind := [name for name in self._limits if f"bias/{name}" not in values]:
            say(f"BiasCallback: max_drift cannot watch {', '.join(blind)}, which has no value at the start.")
        self._start, self._start_runs = dict(values), {run.record.benchmark: run for run in runs}
        with contextlib.suppress(BiasdiffError):  # Only a resumed training would miss it, and says so.
            export_runs(runs, self._file)

    def _resume(self, first: Mapping[str, float]) -> None:
        self._start, self._start_step = first, int(first["step"])
        with contextlib.suppress(BiasdiffError):
            runs = import_runs(self._file)
            values = self._values(runs)
            # Another training may have written to the same folder since.
            if all(math.isclose(value, first.get(key, value), abs_tol=1e-9) for key, value in values.items()):
                self._start_runs = {run.record.benchmark: run for run in runs}
        if not self._start_runs:
            say(
                f"BiasCallback: {self._file} is gone or replaced. Changes still count from the start, with no interval."
            )

    def _change(self, name: str, values: Mapping[str, float]) -> float | None:
        before, after = self._start[f"bias/{name}"], values.get(f"bias/{name}")
        if after is None:
            return None
        return 100 * (after - before) / abs(before) if self._logged[name].relative else after - before

    def _intervals(self, run: Run) -> dict[str, float]:
        """Of the change, not of the value: as `change_low` and `change_high`, and also as `low` and `high`."""
        name = run.record.benchmark
        start = self._start_runs.get(name)
        if start is None or start is run:
            return {}
        headlines = Group(ALL, tuple(metric for metric in benchmarks.get(name).metrics if metric.headline))
        before, after = answered(*paired_rows(start, run))
        return {
            f"bias/{name}/{change.metric.name}/{prefix}{end}": bound
            for change in stats.contrast(before, after, [headlines])
            for end, bound in (("low", change.low), ("high", change.high))
            for prefix in ("change_", "")
            if bound is not None
        }

    def _too_far(self, changes: Mapping[str, float | None], step: int) -> str | None:
        for name, change in changes.items():
            if name not in self._limits:
                continue
            metric, limit = self._logged[name], self._limits[name]
            if change is None:
                return f"At step {step}, {name} has become undefined."
            if exceeds(Excess(abs(change)), Limit(limit)):
                moved = f"{size(change, metric)} {'above' if change > 0 else 'below'} its start"
                return f"At step {step}, {name} is {moved}, and max_drift allows {size(limit, metric)}."
        return None


def _limits(max_drift: Any, metrics: Mapping[str, Metric]) -> dict[str, float]:
    """For each watched metric, how far it may move in its own units."""
    if max_drift is None:
        return {}
    named = max_drift if isinstance(max_drift, Mapping) else {n: max_drift for n, m in metrics.items() if m.headline}
    limits = {}
    for key, points in named.items():
        if (name := str(key).removeprefix("bias/")) not in metrics:
            raise unknown_name("metric in max_drift", name, metrics)
        if isinstance(points, bool) or not isinstance(points, int | float) or not 0 <= points < math.inf:
            raise InputError(f"max_drift={points!r} is not a distance. Give a number of points, 0 or more, such as 5.")
        limits[name] = points * metrics[name].margin_scale
    return limits
