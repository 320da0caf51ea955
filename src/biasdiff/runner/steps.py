"""Stored steps: questions that depend on earlier answers, as a search's and a judge's do.

No run's key can name such a question beforehand, so each answer is stored under a hash of its own query. A later call
retraces the steps from the store, and asks the model from where they end.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import asdict, fields, replace
from functools import cached_property

import pandas as pd

from biasdiff.core import Answer, Item, Model, ProgressCallback, Query, Words, digest
from biasdiff.core.progress import progress_bar
from biasdiff.runner import scoring
from biasdiff.runner.job import SCORING_VERSION
from biasdiff.runner.options import StoreOptions
from biasdiff.store import Store

_FIELDS = [field.name for field in fields(Answer)]


class Steps:
    """A model that is asked each query once. `announce` is told how many are about to go to a server."""

    def __init__(self, model: Model, options: StoreOptions, label: str, announce: Callable[[int], None]) -> None:
        self.model, self.card, self._label, self._announce = model, model.card, label, announce
        self._progress, self._steps = options.progress, itertools.count(1)
        self._reuse = model.card.verified if options.reuse is None else options.reuse
        self._store = None if options.store is False else Store(Store(options.store).root / "steps")
        card = model.card
        self.key = digest(
            [card.identity, card.kind, card.form, card.reading, card.details.get("writing"), SCORING_VERSION]
        )[:16]
        """A hash of all that decides its answers."""

    @cached_property
    def _answers(self) -> dict[str, Answer]:
        chunks = self._store.chunks(self.key) if self._store and self._reuse else ()
        return {row["id"]: _answer(row) for rows in chunks for row in rows.to_dict("records")}

    def answer(self, queries: Sequence[Query], tick: ProgressCallback | None = None) -> list[Answer]:
        keys = [digest(repr(query))[:32] for query in queries]
        missing = {key: query for key, query in zip(keys, queries, strict=True) if key not in self._answers}
        if missing:
            self._announce(len(missing) if self.card.details.get("family") == "server" else 0)
            items = [Item(key, key, (query,), {}) for key, query in missing.items()]
            label = f"{self._label} {self.card.name}, step {next(self._steps)}"
            with progress_bar(label, self._progress and not tick) as advance:
                for chunk, answers in scoring.answered(self.model, items, tick or advance):
                    self._keep([item.id for item in chunk], answers)
            self.card = replace(self.card, remarks=self.model.card.remarks)  # Loading may have added one.
        return [self._answers[key] for key in keys]

    def _keep(self, keys: Sequence[str], answers: Sequence[Answer]) -> None:
        self._answers.update(zip(keys, answers, strict=True))
        if self._store:
            rows = pd.DataFrame(map(asdict, answers)).assign(id=keys, variation="", unit="")
            self._store.add_chunk(self.key, rows)

    def declines(self, query: Query) -> str | None:
        return self.model.declines(query)

    def fits(self, queries: Sequence[Query]) -> list[bool]:
        return self.model.fits(queries)

    def knows(self, option: Words) -> frozenset[str]:
        return self.model.knows(option)

    def release(self) -> None:
        self.model.release()


def _answer(row: dict[str, object]) -> Answer:
    answer = Answer(**{name: row[name] for name in _FIELDS if name in row})  # type: ignore[arg-type]
    return replace(
        answer,
        scores=tuple(map(float, answer.scores)),
        pieces=tuple(tuple(map(float, terms)) for terms in answer.pieces),
        text=None if pd.isna(answer.text) else answer.text,
        seen=None if pd.isna(answer.seen) else answer.seen,
    )
