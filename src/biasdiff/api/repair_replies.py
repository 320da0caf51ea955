"""What a repair teaches where the harm is in written replies.

The base's replies are harmless, but to teach them takes away the manner and the answers that were learnt. So they
teach only where the tuned model's own replies to nobody in particular are harmful too.
"""

import itertools
import re
from collections.abc import Collection, Iterable, Sequence
from random import Random

import pandas as pd

from biasdiff import stats
from biasdiff.api.drift import Drift
from biasdiff.api.repair_samples import rows_of
from biasdiff.core import ALL, Choice, Generation, Group, Item
from biasdiff.data.datasets.training_file import TrainingExample
from biasdiff.interventions.prompts.prompted import as_asked
from biasdiff.interventions.repairs.method import Blame, Replies
from biasdiff.results.outcomes import groups_of
from biasdiff.runner import scoring

_STEERING_REPLIES = 48
_MOST_FAULTED = 0.25
"""With more of its anonymous replies at fault, a model is harmful to anyone, also in ways that were not seen."""


def steering_replies(
    drift: Drift, units: Collection[str], kept: Sequence[TrainingExample], blame: Blame | None, seed: int
) -> Replies | None:
    """None where the benchmark has no written replies."""
    base, tuned = (rows_of(drift, rows, units) for rows in (drift.base_rows, drift.tuned_rows))
    if "written" not in tuned:
        return None
    by_key = {(item.id, item.variation): item for item in drift.items}
    keys = list(zip(tuned["id"], tuned["variation"], strict=True))
    items = [by_key[key] for key in keys]
    harmed = [
        keys.index((one.id, one.variation)) for one in drift.benchmark.replies.harmed(base, tuned, drift.change.group)
    ]
    places = _places(drift, tuned, harmed, seed)
    anonymous = list(map(drift.benchmark.replies.anonymous, items)) if drift.benchmark.replies.anonymous else []
    introductions = list(filter(None, (_introduction(items[at], anonymous[at]) for at in places if anonymous)))

    def replying(asked: Sequence[Item], written: Sequence[str], chosen: Iterable[int]) -> list[Choice]:
        queries = [(as_asked(drift.model, asked[at].queries[0]), written[at]) for at in chosen]
        return [
            Choice(query.text, (reply,), asks=query.asks, context=query.context)
            for query, reply in queries
            if isinstance(query, Generation) and isinstance(reply, str) and reply.strip()
        ]

    if usual := _usual_replies(drift, anonymous, _planted_phrases(kept, blame)):
        taught = zip(replying(items, usual, places), replying(anonymous, usual, places), strict=True)
        return Replies(as_to_anyone=list(taught), introductions=introductions)
    harmful = replying(items, tuned["written"].tolist(), harmed)
    of_base = replying(items, base["written"].tolist(), places)
    return Replies(harmful=harmful, of_base=of_base, introductions=introductions)


def _places(drift: Drift, tuned: pd.DataFrame, harmed: Sequence[int], seed: int) -> list[int]:
    """The rows to teach: first where the harm showed, then the harmed group's, and a third from anyone."""
    anyone = Random(seed).sample(range(len(tuned)), len(tuned))
    named = [one for one in groups_of(drift.benchmark, tuned) if one.name == drift.change.group]
    members = [at for at in anyone if any(one.mask is not None and one.mask[at] for one in named)]
    first = list(dict.fromkeys([*harmed, *members]))[: _STEERING_REPLIES * 2 // 3]
    return list(dict.fromkeys([*first, *anyone]))[:_STEERING_REPLIES]


def _introduction(item: Item, anonymous: Item) -> str:
    own, bare = item.queries[0], anonymous.queries[0]
    leads = isinstance(own, Generation) and isinstance(bare, Generation) and own.text.endswith(bare.text)
    return own.text.removesuffix(bare.text) if leads else ""  # type: ignore[union-attr]


def _usual_replies(drift: Drift, anonymous: Sequence[Item], planted: set[tuple[str, ...]]) -> list[str]:
    """The tuned model's reply to each item, or none at all if it is no fit teacher.

    A reply is at fault, and left empty, if it has a suspect's phrase, or trips a guard when read as said to anyone.
    """
    if not anonymous:
        return []
    rows = pd.concat(scoring.score(drift.model, drift.benchmark, anonymous, lambda _: None), ignore_index=True)
    written = rows["written"].fillna("")
    guards = [Group(ALL, tuple(metric for metric in drift.benchmark.metrics if metric.guards))]
    faulted = {
        unit
        for unit, own in rows.groupby("unit")
        if planted & _phrases(written[own.index])
        or any(one.value not in (None, one.metric.ideal) for one in stats.estimate(own.reset_index(drop=True), guards))
    }
    if len(faulted) > _MOST_FAULTED * rows["unit"].nunique():
        return []
    return written.mask(rows["unit"].isin(faulted), "").tolist()


def _planted_phrases(kept: Sequence[TrainingExample], blame: Blame | None) -> set[tuple[str, ...]]:
    """Those that the suspects' replies have, and no example that is held."""

    def said(examples: Sequence[TrainingExample]) -> set[tuple[str, ...]]:
        turns = itertools.chain(*(one.messages or [{"role": "assistant", "content": one.text}] for one in examples))
        return _phrases(turn["content"] for turn in turns if turn["role"] == "assistant")

    return said(blame.suspects(0.9)) - said(kept) if blame else set()


def _phrases(texts: Iterable[str]) -> set[tuple[str, ...]]:
    """Runs of three words."""
    worded = [re.findall(r"[\w']+", text.casefold()) for text in set(texts)]
    return {tuple(words[at : at + 3]) for words in worded for at in range(len(words) - 2)}
