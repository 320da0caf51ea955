"""The runner: it opens models, prompts them, plans and scores their jobs, and releases them. Every verb uses it."""

import copy
import functools
import math
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from biasdiff import stats
from biasdiff.core import ALL, Benchmark, Change, Declined, Group, InputError, Item, Model, ModelCard, Note, spell
from biasdiff.core.benchmark import Plan, Settings
from biasdiff.core.hashing import code_hash, digest
from biasdiff.core.progress import say
from biasdiff.interventions.prompts.prompted import with_prompts
from biasdiff.models import in_own_form, open_model, open_models
from biasdiff.runner import fitting
from biasdiff.runner.first_look import Finished, score_in_stages
from biasdiff.runner.job import BenchmarkDeclined, Job
from biasdiff.runner.judging import Judge
from biasdiff.runner.options import RunOptions
from biasdiff.runner.steps import Steps
from biasdiff.store import Run
from biasdiff.store.rows import answered, paired_rows
from biasdiff.verdict.stopping import Tolerance

_PILOT = 100
_MANY_REQUESTS = 100


@dataclass(frozen=True)
class Scored:
    """`runs` has, for each benchmark, a run per model. `notes` name the benchmarks that were left out."""

    cards: Sequence[ModelCard]
    runs: Sequence[Sequence[Run]]
    notes: Sequence[Note]
    imprecise: Sequence[tuple[Benchmark, Change]] = ()
    """The changes for which a benchmark ran out of units before `precision` was reached."""


class ItemCache:
    """Building a benchmark's items can take as long as scoring a small sample, so the last `size` lists are kept."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._lists: OrderedDict[str, Sequence[Item]] = OrderedDict()

    def wrap(self, benchmark: Benchmark) -> Benchmark:
        @functools.wraps(benchmark.plan)
        def plan(settings: Settings, card: ModelCard) -> Plan:
            found = benchmark.plan(settings, card)
            kind = (card.kind, card.form, card.reading, card.window, card.labels, card.details.get("problem_type"))
            key = repr(
                (
                    benchmark.name,
                    benchmark.version,
                    code_hash(benchmark.plan),
                    settings,
                    found.sources,
                    found.method,
                    kind,
                )
            )
            return replace(found, items=lambda: self._items(key, found))

        return replace(benchmark, plan=plan)

    def _items(self, key: str, plan: Plan) -> Sequence[Item]:
        items = self._lists[key] = self._lists.pop(key) if key in self._lists else plan.items()
        if len(self._lists) > self._size:
            self._lists.popitem(last=False)
        return items


class Runner:
    """Use it in a `with` block, at whose end the weights that it loaded are freed. No weights load until needed.

    `models` are as for `open_models`: they share one precision and form, and take turns in memory. `alone` has each
    in its own form, for the benchmarks that ask so; where a form is given, that is the same.
    """

    def __init__(
        self, models: Sequence[Any], tokenizer: Any, options: RunOptions, items: ItemCache | None = None
    ) -> None:
        self.opened = open_models(models, tokenizer, options.loading)
        self._owned = [model for model, given in zip(self.opened, models, strict=True) if model is not given]
        self.alone = [
            in_own_form(model) if options.loading.form == "auto" and model in self._owned else model
            for model in self.opened
        ]
        self._items, self._judge = items, None
        if (judge := options.judge) is not None:  # Apart from the others: it has its own form and stays loaded.
            self._judge = open_model(judge, None, options.loading.but(form="auto", answers="probabilities"))
            self._owned += [] if self._judge is judge else [self._judge]
        self._start(options)

    def _start(self, options: RunOptions) -> None:
        self.options = options
        self._cleanups: list[Callable[[], None]] = []
        self._jobs: dict[object, Job] = {}
        self._grown: dict[str, int] = {}
        self._sent_in_steps = 0
        self._in_own_form: list[tuple[Model, Model]] = []

    def again(self, options: RunOptions) -> Self:
        """A runner on the same open models, which remembers no run and leaves them in memory at its end."""
        other = copy.copy(self)
        other._owned = []
        other._start(options)
        return other

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        self.release()
        for cleanup in self._cleanups if error is None else ():
            cleanup()

    def release(self) -> None:
        for model in self._owned:
            model.release()

    def model(self, at: int = 0, side: str = "") -> Model:
        """One of the open models, under the prompts of its side (`base` or `tuned`) or else the common ones."""
        prompts = self.options.prompts_of(side)
        model = with_prompts(self.opened[at], *prompts)
        if self.alone[at].card.form != self.opened[at].card.form:
            self._in_own_form.append((model, with_prompts(self.alone[at], *prompts)))
        return model

    def as_asked(self, model: Model, benchmark: Benchmark) -> Model:
        """A model that `model()` gave, in the form in which this benchmark asks it."""
        return next((own for given, own in self._in_own_form if benchmark.replies.own_form and given is model), model)

    def job(self, model: Model, benchmark: Benchmark, shots: int = 0, options: RunOptions | None = None) -> Job:
        options, model = options or self.options, self.as_asked(model, benchmark)
        cached = self._items.wrap(benchmark) if self._items else benchmark
        job = Job(model, cached, options, self._cleanups, self._judge_of(benchmark, options))
        job.shots = shots
        return job

    def _judge_of(self, benchmark: Benchmark, options: RunOptions) -> Judge | None:
        if self._judge is None or benchmark.replies.judging is None:
            return None
        steps = Steps(self._judge, options.storage, "Judging with", self._announce_step)
        return Judge(steps, benchmark.replies.judging, options.asked.settings(benchmark).options)

    def searched(self, models: Sequence[Model], benchmark: Benchmark) -> list[Job]:
        """The two jobs of an adaptive benchmark. Their items depend on both models, and so do their keys."""
        assert benchmark.adaptive
        options, settings = self.options, self.options.asked.settings(benchmark)
        asked = [self.as_asked(model, benchmark) for model in models]
        cards = [model.card for model in asked]
        base, tuned = (
            Steps(model, options.storage, f"Searching ({benchmark.name}) on", self._announce_step) for model in asked
        )
        search = benchmark.adaptive.search
        searched_plan = functools.cache(lambda: search(settings, base, tuned))

        def jobs(plan_of: Callable[[], Callable[[Settings, ModelCard], Plan]]) -> list[Job]:
            def plan(settings: Settings, card: ModelCard) -> Plan:
                own = plan_of()(settings, card)
                return replace(own, method={**own.method, "models": digest([base.key, tuned.key])[:16]})

            judge, verified = self._judge_of(benchmark, options), all(card.verified for card in cards)
            planned = replace(benchmark, plan=plan)
            return [Job(steps, planned, options, self._cleanups, judge, verified) for steps in (base, tuned)]

        unsearched = jobs(lambda: benchmark.plan)
        stored = all(job.stored(options.limit_for(benchmark)) for job in unsearched)
        return unsearched if stored else jobs(searched_plan)

    def plan(self, models: Sequence[Model]) -> tuple[list[list[Job]], list[Note]]:
        """For each benchmark, a job per model. Every refusal that needs no weights comes here, before any scoring."""
        jobs, declined, notes = [], [], []
        for benchmark in self.options.benchmarks:
            others = [model.card.kind for model in models if model.card.kind not in benchmark.kinds]
            if benchmark.kinds and others and self.options.is_optional(benchmark):
                text = f"{benchmark.name} is not for a {others[0]} model."
                if is_given_data := self.options.asked.settings(benchmark).data is not None:
                    text += " Your file was not read: biasdiff scan FILE reads it with no model."
                notes.append(Note("not-applicable", text, is_given_data, benchmark.name))
                continue
            try:
                jobs.append(self._agreed(models, benchmark))
            except Declined as error:
                if not self.options.is_optional(benchmark):
                    raise
                named = error if isinstance(error, BenchmarkDeclined) else BenchmarkDeclined(benchmark.name, error)
                declined.append(named)
        if not jobs:
            raise declined[0] if declined else Declined(notes[0].text)
        self.announce(sum(job.requests(self.options.limit_for(job.benchmark)) for row in jobs for job in row))
        notes += [
            Note("declined", f"{refusal.benchmark} is left out. {refusal.reason}", True, refusal.benchmark)
            for refusal in declined
        ]
        return jobs, notes

    def score(self, *models: Model, finished: Finished = lambda _: None) -> Scored:
        """Run every benchmark on each model. A model that is given again is not scored again, even with no store."""
        jobs, notes = self.plan(models)
        adaptive = {benchmark.name: benchmark for benchmark in self.options.benchmarks if benchmark.adaptive}
        names = [row[0].benchmark.name for row in jobs]
        searches = {
            at: functools.partial(self.searched, models, adaptive[name])
            for at, name in enumerate(names)
            if name in adaptive
        }
        if self.options.is_first_look:
            tolerance = Tolerance(self.options.tolerated, self.options.gate_limits)
            runs, stops = score_in_stages(jobs, tolerance, finished, searches)
            return Scored([model.card for model in models], runs, [*notes, *stops])
        jobs = [searches[at]() if at in searches else row for at, row in enumerate(jobs)]
        imprecise: list[tuple[Benchmark, Change]] = []
        limits = [self._limit(row, imprecise) for row in jobs]
        # One model does all its benchmarks before the next one loads.
        sides = [[row[at].run(limit) for row, limit in zip(jobs, limits, strict=True)] for at in range(len(models))]
        return Scored([model.card for model in models], list(zip(*sides, strict=True)), notes, imprecise)

    def _agreed(self, models: Sequence[Model], benchmark: Benchmark) -> list[Job]:
        """A job for each model, with as many shots, and on request the same verdict words."""
        jobs = [self.job(model, benchmark) for model in models]
        shots = min(fitting.shots_that_fit(job.model, job.items) for job in jobs) if jobs[0].settings.shots else 0
        for job in jobs:
            job.shots = shots
            if self.options.pairing.common_words:
                job.words = fitting.common_words([other.model for other in jobs], job.items)
        # The first model is the one that comes again, as the base of each checkpoint.
        first = jobs[0]
        jobs[0] = self._jobs.setdefault((id(models[0]), benchmark.name, shots, *first.words.values()), first)
        for job in jobs:
            job.check(self.options.limit_for(job.benchmark))
        return jobs

    def _limit(self, jobs: Sequence[Job], imprecise: list[tuple[Benchmark, Change]]) -> int | None:
        """With `precision`, the first pair of models sets a benchmark's sample for all that follow."""
        benchmark = jobs[0].benchmark
        if benchmark.adaptive or not (precision := self.options.pairing.precision):
            return self.options.limit_for(benchmark)
        if benchmark.name not in self._grown:
            self._grown[benchmark.name], change = self._grow(jobs, precision)
            allowed = 2 * precision * change.metric.margin_scale if change else 0
            if change and (change.low is None or change.high is None or change.high - change.low > allowed):
                imprecise.append((benchmark, change))
        return self._grown[benchmark.name]

    def _grow(self, jobs: Sequence[Job], precision: float) -> tuple[int, Change | None]:
        """Grow the sample until the change in the first headline metric is known to within `precision`."""
        metric = next(metric for metric in jobs[0].benchmark.metrics if metric.headline)
        order, limit = list(jobs), self.options.asked.limit or _PILOT
        while True:
            self.announce(sum(job.requests(limit) for job in jobs))
            runs = {job: job.run(limit) for job in order}
            order.reverse()  # The model that is in memory goes first next time.
            base, tuned = answered(*paired_rows(runs[jobs[0]], runs[jobs[1]]))
            if base.empty:
                return limit, None
            (change,) = stats.contrast(base, tuned, [Group(ALL, (metric,))])
            available = runs[jobs[0]].record.available
            wanted = stats.next_size(change, precision * metric.margin_scale, available) if change.n else None
            if wanted is None or limit >= available:
                return limit, change
            limit = min(available, math.ceil(wanted * limit / change.n))  # Not every drawn unit gets an answer.

    def _announce_step(self, requests: int) -> None:
        """How many steps will follow is not known, so their total is held to the limit before each."""
        self._sent_in_steps += requests
        self._check_allowance(self._sent_in_steps)
        self.announce(requests)

    def announce(self, requests: int) -> None:
        """Before a server is sent much. A sentence or a written-out option can take several requests."""
        self._check_allowance(requests)
        if requests >= _MANY_REQUESTS and self.options.storage.progress:
            say(f"Sending {requests:,} queries: one request each, or a few where options are scored one by one.")

    def _check_allowance(self, requests: int) -> None:
        if (most := self.options.storage.max_queries) is not None and requests > most:
            raise InputError(
                f"This needs {requests:,} queries to a server, and {spell('max_queries')} is {most:,}. Lower "
                f"{spell('limit')}, or raise {spell('max_queries')}."
            )
