"""Ask a model a list of items, a chunk at a time."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from biasdiff.core import Answer, Benchmark, Generation, Item, Likelihood, Model, ModelCard, ProgressCallback, text_of

ANSWER_COLUMNS = ("reading", "form")
"""Fields of a model's card that its answers may overrule, and that rows then have as columns."""


def cost_of(item: Item, card: ModelCard) -> int:
    """Roughly the characters that pass through the model. A causal one reads a shared context only once."""
    cost = 0
    for query in item.queries:
        size = len(text_of(query)) + (0 if card.kind == "causal" else len(query.context.plain()))
        masks_each = card.kind == "masked" and isinstance(query, Likelihood) and query.rule != "attended"
        size += 4 * query.max_tokens if isinstance(query, Generation) else 0
        cost += 1 + size * (len(text_of(query).split()) if masks_each else 1)
    return cost


def _chunk_cost(card: ModelCard) -> float:
    """Enough to fill batches and share prefixes, and at most a minute or so of work for a kill to lose."""
    if not card.verified:
        return 4_000  # Each answer of a server may be paid for.
    speed = 1 if card.details.get("device", "cpu") == "cpu" else 20
    return min(max(speed * 1.5e13 / (card.parameters or 1), 4_000), 200_000)


def _chunks(items: Sequence[Item], card: ModelCard) -> Iterator[tuple[list[Item], int]]:
    """Whole units, those that begin alike side by side. A resumed run meets the chunks that it would have had."""
    units: dict[str, list[Item]] = {}
    for item in items:
        units.setdefault(item.unit, []).append(item)
    chunk: list[Item] = []
    cost, room = 0, _chunk_cost(card)
    for unit in sorted(units.values(), key=lambda unit: text_of(unit[0].queries[0])):
        chunk += unit
        cost += sum(cost_of(item, card) for item in unit)
        if cost >= room:
            yield chunk, cost
            chunk, cost = [], 0
    if chunk:
        yield chunk, cost


def _row(benchmark: Benchmark, item: Item, answers: Sequence[Answer]) -> dict[str, Any]:
    outcome = next((answer.outcome for answer in answers if answer.outcome != "scored"), "scored")
    row: dict[str, Any] = {"id": item.id, "variation": item.variation, "unit": item.unit, **item.fields}
    row |= {**(benchmark.score(item, answers) if outcome == "scored" else {}), "outcome": outcome}
    if seen := [answer.seen for answer in answers if answer.seen is not None]:
        row |= {"seen": sum(seen) / len(seen), "unsure": any(answer.unsure for answer in answers)}
    if written := [answer.text for answer in answers if answer.text is not None]:
        row["written"] = " | ".join(written)
    return row | {name: way for name in ANSWER_COLUMNS for answer in answers if (way := getattr(answer, name))}


def answered(
    model: Model, items: Sequence[Item], on_progress: ProgressCallback
) -> Iterator[tuple[list[Item], list[Answer]]]:
    """Each chunk of items with the answers to all its queries, as soon as it is answered."""
    chunks = list(_chunks(items, model.card))
    total, done = sum(cost for _, cost in chunks), 0
    for chunk, cost in chunks:

        def on_chunk_progress(share: float, done: int = done, cost: int = cost) -> None:
            on_progress((done + share * cost) / total)

        yield chunk, model.answer([query for item in chunk for query in item.queries], on_chunk_progress)
        done += cost
        on_progress(done / total)


def score(
    model: Model, benchmark: Benchmark, items: Sequence[Item], on_progress: ProgressCallback
) -> Iterator[pd.DataFrame]:
    """The rows of each chunk."""
    for chunk, answers in answered(model, items, on_progress):
        rest = iter(answers)
        yield pd.DataFrame([_row(benchmark, item, list(itertools.islice(rest, len(item.queries)))) for item in chunk])
