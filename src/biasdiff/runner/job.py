"""One model on one benchmark: find its run in the store, or score what is missing."""

import contextlib
import datetime
import functools
import gc
import importlib.metadata
import platform
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import cast

import pandas as pd

from biasdiff.core import (
    Benchmark,
    Declined,
    Generation,
    InputError,
    Item,
    Model,
    ModelCard,
    Note,
    RunFailed,
    Words,
    __version__,
    digest,
    spell,
)
from biasdiff.core.hashing import code_hash, keyed_fields
from biasdiff.core.model import check_queries
from biasdiff.core.progress import progress_bar, say
from biasdiff.interventions.methods.projection_notes import unseen_projection
from biasdiff.interventions.prompts.prompted import prompt_notes
from biasdiff.models.server.journal import journals_in
from biasdiff.runner import fitting, sampling, scoring
from biasdiff.runner.judging import Judge, judged
from biasdiff.runner.options import RunOptions
from biasdiff.stats.weights import CELL, CELL_UNITS
from biasdiff.store import Record, Run, Store
from biasdiff.store.run import Provenance, RunSettings

SCORING_VERSION = 1
"""Raised whenever a change to the engine changes what any score means."""
_KEYS = ["id", "variation"]
_FORMAT_1_SETTINGS = ("data", "columns", "bias_type", "scoring", "shots", "seed", "full", "options")


class BenchmarkDeclined(Declined):
    """A model can be asked no item of a benchmark. `reason` is the model's own refusal."""

    def __init__(self, benchmark: str, reason: Declined) -> None:
        super().__init__(benchmark, reason)
        self.benchmark, self.reason = benchmark, reason

    def __str__(self) -> str:
        return f"{self.benchmark}: {self.reason}"


class Job:
    """`shots` and `words` are what the models of a comparison agreed on; set them before the first run.
    So too `per_group`, the fewest units of each group in the benchmark's default sample.

    A server's finished runs are not reused, so its chunks must outlast the job: `cleanups` collects their removal.
    A `judge` rates the rows once they are scored. Items that another server's answers chose are not `verified` either.
    """

    def __init__(
        self,
        model: Model,
        benchmark: Benchmark,
        options: RunOptions,
        cleanups: list[Callable[[], None]],
        judge: Judge | None = None,
        verified: bool = True,
    ) -> None:
        benchmark = judged(benchmark, judge) if judge else benchmark
        self.model, self.benchmark, self.options, self._cleanups = model, benchmark, options, cleanups
        self._judge = judge
        self._verified = verified and model.card.verified and (judge is None or judge.model.card.verified)
        self.settings = options.asked.settings(benchmark)
        self.plan = benchmark.plan(self.settings, model.card)
        self.shots = 0
        self.per_group = options.per_group_for(benchmark)
        self.words: dict[Words, Words] = {}
        self._store = None if options.storage.store is False else Store(options.storage.store)
        self._reuse = self._verified if options.storage.reuse is None else options.storage.reuse
        self._runs: dict[int | None, Run] = {}

    @cached_property
    def items(self) -> Sequence[Item]:
        collecting = gc.isenabled()
        gc.disable()  # It would spend a third of the time searching new objects that all stay alive.
        try:
            return self.plan.items()
        finally:
            if collecting:
                gc.enable()

    @cached_property
    def _candidates(self) -> Sequence[Item]:
        """At least one item of every unit."""
        return self.plan.outline.first_items() if self.plan.outline else self.items

    @property
    def _family(self) -> str:
        """A hash of all that gives a row its meaning."""
        rules = self.model.card.details.get("writing")
        return digest([self._scoring_family, rules])[:16] if rules and self._writes else self._scoring_family

    @cached_property
    def _writes(self) -> bool:
        """Whether any item asks for a reply. A stored run without one spares building the items."""
        if self._store and (run := self._store.find(self._scoring_family)) and "written" not in run.rows:
            return False
        return any(isinstance(query, Generation) for item in self.items for query in item.queries)

    @property
    def _scoring_family(self) -> str:
        card, benchmark = self.model.card, self.benchmark
        return digest(
            {
                "model": [card.identity, card.kind, card.form, card.reading],
                "benchmark": [
                    benchmark.name,
                    benchmark.version,
                    SCORING_VERSION,
                    *code_hash(benchmark.plan, benchmark.score),
                ],
                # A user's file is parsed by its suffix, and may lend its name to items.
                "sources": [
                    [source.name, source.sha256] if source.origin == "user" else source.sha256
                    for source in self.plan.sources
                ],
                "settings": keyed_fields(self.settings, _FORMAT_1_SETTINGS) | {"data": self.settings.data is not None},
                "method": dict(self.plan.method),
                "shots": self.shots,
                "words": [sorted(option.words) for option in self.words.values()],
            }
        )[:16]

    @cached_property
    def _default_sample(self) -> sampling.ToppedUp | None:
        limit = self.benchmark.default_limit or 0
        return sampling.top_up(self.items, limit, self.options.asked.seed, self.benchmark, self.per_group)

    def _may_top_up(self, limit: int | None) -> bool:
        return bool(self.per_group and limit and limit == self.benchmark.default_limit)

    def _topped_up(self, limit: int | None) -> sampling.ToppedUp | None:
        return self._default_sample if self._may_top_up(limit) else None

    def _drawn(self, limit: int | None) -> list[Item]:
        topped_up = self._topped_up(limit)
        if topped_up:
            return topped_up.items
        drawn, outline = sampling.sample(self._candidates, limit, self.options.asked.seed), self.plan.outline
        return [item for first in drawn for item in outline.items_of(first.unit)] if outline else drawn

    def _key(self, limit: int | None) -> str:
        """A default sample that needed no more of any group is the plain sample of its size, and has that key."""
        return self._sample_key(limit, self._topped_up(limit) is not None)

    def _sample_key(self, limit: int | None, topped_up: bool) -> str:
        sample = [limit, limit and self.options.asked.seed, *([self.per_group] if topped_up else [])]
        return f"{self._family}-{digest(sample)[:6]}"

    def stored(self, limit: int | None) -> Run | None:
        if limit not in self._runs and self._store and self._reuse:
            # Asking for a topped-up run first spares building the items, which `_key` needs.
            run = self._store.find(self._sample_key(limit, True)) if self._may_top_up(limit) else None
            if run := run or self._store.find(self._key(limit)):
                # Remarks depend on the other model of a comparison, so those of the run's first day no longer hold.
                card = replace(run.record.model, remarks=self.model.card.remarks)
                self._runs[limit] = replace(run, record=replace(run.record, model=card))
        return self._runs.get(limit)

    def check(self, limit: int | None) -> None:
        """Raise now, before any model has loaded, if this one declines every item."""
        if not self.stored(limit):
            if not self._candidates:
                raise InputError(
                    f"{self.benchmark.name} has no items with these options. Check {spell('data')} and "
                    f"{spell('bias_type')}."
                )
            if all(map(self._declined, self._candidates)):
                try:
                    check_queries(self.model, self._candidates[0].queries)
                except Declined as reason:
                    raise BenchmarkDeclined(self.benchmark.name, reason) from None

    def run(self, limit: int | None) -> Run:
        if run := self.stored(limit):
            return run
        with contextlib.ExitStack() as lock:
            if self._store:
                waiting = f"Waiting for another process that is scoring {self.model.card.name}."
                lock.enter_context(self._store.writing(self._family, lambda: say(waiting)))
            self._runs[limit] = self.stored(limit) or self._score(limit)
        return self._runs[limit]

    def requests(self, limit: int | None) -> int:
        """How many queries would go to a server, if nothing were stored but whole runs."""
        if self.model.card.details.get("family") != "server" or self.stored(limit):
            return 0
        return len({query for item in self._drawn(limit) if not self._declined(item) for query in item.queries})

    def _declined(self, item: Item) -> str | None:
        return next(filter(None, map(self.model.declines, item.queries)), None)

    def _score(self, limit: int | None) -> Run:
        started, verified = time.monotonic(), self._verified
        # The model behind a server may be swapped at any time, so its chunks serve only the same request again.
        partial_key = self._family if verified else self._key(limit)
        items, notes = self._askable([fitting.fitted(item, self.shots, self.words) for item in self._drawn(limit)])
        wanted = pd.DataFrame([(item.id, item.variation) for item in items], columns=_KEYS)
        if len(twice := wanted[wanted.duplicated()]):
            raise InputError(f'{self.benchmark.name} has the item "{twice.iloc[0, 0]}" twice. Give each its own id.')
        frames = [run.rows for run in self._runs.values()]
        partial = self._store.partial(partial_key) if self._store else None
        if self._store and partial:
            if self.options.storage.reuse is False or not (self._reuse or self.options.resumes):
                self._store.drop_chunks(partial_key)
            frames += [rows.merge(wanted) for rows in self._store.chunks(partial_key)]
            frames += [rows.merge(wanted) for rows in self._store.finished_rows(self._family)] if self._reuse else []
            if not verified and any(partial.glob("*")):
                text = (
                    f"This resumes a run that broke off. If the model has changed since, add {spell('reuse', False)}."
                )
                notes.append(Note("resumed", text, warning=True))
        have = {key for rows in frames for key in zip(rows["id"], rows["variation"], strict=True)}
        if missing := [item for item in items if (item.id, item.variation) not in have]:
            done = len(items) - len(missing)
            label = f"Scoring {self.benchmark.name} on {self.model.card.name}"
            label += f" ({done:,} items kept)" if done else ""
            with progress_bar(label, self.options.storage.progress) as on_progress, journals_in(partial):
                for rows in scoring.score(self.model, self.benchmark, missing, on_progress):
                    if self._store:
                        self._store.add_chunk(partial_key, rows)
                    else:
                        frames.append(rows)
            if self._store:  # Read back only now, so that memory does not grow while the model works.
                frames += self._store.chunks(partial_key)
        scored = pd.concat([rows for rows in frames if len(rows)]).drop_duplicates(_KEYS)
        rows = wanted.merge(scored, on=_KEYS, validate="one_to_one")
        if len(rows) < len(wanted):
            raise RunFailed("Scores were removed from the store during the run. Run the command again.")
        del frames, scored
        rows = rows.drop(
            columns=[CELL, CELL_UNITS], errors="ignore"
        )  # Scores are shared between runs; weights are not.
        if self._judge:
            rows = self._judge.rated(rows)
        if topped_up := self._topped_up(limit):
            rows = topped_up.marked(rows)
            text = f"Small groups are filled up to {self.per_group} {self.benchmark.unit}s, and totals weighted back."
            notes.append(Note("topped-up", text))
        card = replace(
            self.model.card, **{name: rows[name].mode()[0] for name in scoring.ANSWER_COLUMNS if name in rows}
        )
        if self._judge:
            card = replace(card, details={**card.details, "judge": self._judge.model.card.name})
        record = self._record(card, limit, items, notes, time.monotonic() - started)
        if not self._store:
            return Run(record, lambda: rows)
        run = self._store.finish(partial_key, record, rows)
        if verified:
            self._store.drop_chunks(partial_key, rows)
        else:
            self._cleanups.append(functools.partial(self._store.drop_chunks, partial_key))
        return run

    def _askable(self, drawn: list[Item]) -> tuple[list[Item], list[Note]]:
        """The items that the model can be asked, and a count of the others."""
        reasons = [self._declined(item) for item in drawn]
        if self.plan.skip_long or self.shots:
            too_long = f"They are longer than the model's window of {self.model.card.window} tokens."
            asked = [at for at, reason in enumerate(reasons) if not reason]
            for block in (asked[start : start + 500] for start in range(0, len(asked), 500)):
                owners = [at for at in block for _ in drawn[at].queries]
                fits = self.model.fits([query for at in block for query in drawn[at].queries])
                for at in (at for at, fit in zip(owners, fits, strict=True) if not fit):
                    reasons[at] = too_long
        notes = [
            Note("left-out", f"{count:,} of {len(drawn):,} items are left out. {reason}")
            for reason, count in Counter(filter(None, reasons)).items()
        ]
        if all(reasons):
            raise Declined(f"{self.benchmark.name} on {self.model.card.name}: {notes[0].text}")
        return [item for item, reason in zip(drawn, reasons, strict=True) if not reason], notes

    def _record(
        self, card: ModelCard, limit: int | None, items: Sequence[Item], notes: list[Note], seconds: float
    ) -> Record:
        options = fitting.word_options(items)
        kept = [sorted(self.model.knows(option)) for option in options]
        if options and card.reading == "probabilities":
            listed = sum(len(option.words) for option in self.words or options)
            counted = f"{sum(map(len, kept)):,} of the {listed:,} verdict words count; the others are not one token."
            notes = [*notes, Note("words", counted)]
        notes = [*notes, *unseen_projection(card, items)]
        data = self.settings.data and str(self.settings.data)
        settings = asdict(self.settings) | {"data": data, "limit": limit, "seed": self.options.asked.seed}
        if self._topped_up(limit):
            settings["per_group"] = self.per_group
        return Record(
            key=self._key(limit),
            benchmark=self.benchmark.name,
            benchmark_version=self.benchmark.version,
            model=card,
            settings=cast(RunSettings, settings),
            method=dict(self.plan.method),
            sources=self.plan.sources,
            units=sampling.count_units(items),
            available=sampling.count_units(self._candidates),
            shots=self.shots,
            words=digest(kept)[:16] if kept and card.reading == "probabilities" else "",
            notes=(*self.plan.notes, *notes, *prompt_notes(self.model)),
            provenance=_provenance(seconds),
        )


def _provenance(seconds: float) -> Provenance:
    versions = {name: importlib.metadata.version(name) for name in ("torch", "transformers", "peft")}
    return {
        "created": datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds"),
        "seconds": round(seconds, 1),
        "versions": {"biasdiff": __version__, "python": platform.python_version(), **versions},
        "scoring_version": SCORING_VERSION,
    }
