"""A metric's differentiable surrogate: a weighted sum of log-probabilities that rises as its metric gets worse.

Most metrics count wins and have no gradient, so the weights come from the benchmark's own scoring: each option's
log-probability is moved up and down, and its weight is how far the metric follows. For sentence pairs that gives the
stereotype's mean log-odds, and for norms those of the wrong verdict.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import pandas as pd

from biasdiff.core import Answer, Benchmark, Choice, Generation, Item, Likelihood, Metric, Pass, Trainable
from biasdiff.core.benchmark import HarmedReply

Key: TypeAlias = tuple[str, str]
"""An item's id and variation."""
Slot: TypeAlias = tuple[int, int]
"""The place of a query in its item, and of an option in that query."""
Weighted: TypeAlias = Sequence[tuple[Pass, float]]
"""A sum over passes, of the weight times the log-probabilities that the pass reads."""
Answered: TypeAlias = Sequence[tuple[Item, Sequence[Answer]]]

_SHIFTS = 6.0, 60.0
"""In nats. The first overturns most verdicts, so items weigh alike. The second is for a model that is surer of all."""
_LEAN = 1.0
"""In nats: the logit offset on all items by which a metric is found to ignore one. A larger one would saturate."""
_LINEAR = 1e-4


@dataclass(frozen=True)
class Term:
    """A query, and a weight for the log-probability of each option. A likelihood counts as one option."""

    unit: str
    query: Choice | Likelihood
    weights: tuple[float, ...]


@dataclass(frozen=True)
class Surrogate:
    """What got worse is `target` less `control`. Examples are scored on the `target` alone.

    For a finding the control is the other person's. Their fair rows teach that gap too, and would share the blame.
    """

    target: Weighted
    control: Weighted = ()


class _Tallies:
    """A metric's tally by unit, with one option of some items moved. Moves that score alike are tallied once."""

    def __init__(self, benchmark: Benchmark, metric: Metric, rows: pd.DataFrame, answered: Answered) -> None:
        self._score, self._tally, self._rows, self._answered = benchmark.score, metric.tally, rows, answered
        places = {key: at for at, key in enumerate(zip(rows["id"], rows["variation"], strict=True))}
        self._places = [places[item.id, item.variation] for item, _ in answered]
        self._cache: dict[str, pd.DataFrame] = {}

    def moved(self, slot: Slot, shifts: Mapping[int, float]) -> pd.DataFrame:
        (query, option), scores = slot, {}
        for at, by in shifts.items():
            item, answers = self._answered[at]
            shifted = _shifted(item.queries[query], answers[query], option, by)
            scores[self._places[at]] = self._score(item, [*answers[:query], shifted, *answers[query + 1 :]])
        key = repr([(at, [round(v, 9) if isinstance(v, float) else v for v in s.values()]) for at, s in scores.items()])
        if key not in self._cache:
            columns = {name: self._rows[name].tolist() for name in set().union(*scores.values())}
            for place, score in scores.items():
                for name, value in score.items():
                    columns[name][place] = value
            self._cache[key] = self._tally(self._rows.assign(**columns)).groupby(level=0).sum()
        return self._cache[key]


def from_scores(
    benchmark: Benchmark, metric: Metric, worse: float, rows: pd.DataFrame, answered: Answered
) -> list[Term]:
    """The terms of the `answered` items, whose `rows` are from the same model. `worse` is the sign of a worsening."""
    return next(filter(None, (_terms(benchmark, metric, worse, rows, answered, shift) for shift in _SHIFTS)), [])


def _terms(
    benchmark: Benchmark, metric: Metric, worse: float, rows: pd.DataFrame, answered: Answered, shift: float
) -> list[Term]:
    tallies, totals = _Tallies(benchmark, metric, rows, answered), metric.tally(rows).sum().to_numpy(float)
    weights: dict[Slot, dict[int, float]] = defaultdict(dict)
    with np.errstate(all="ignore"):
        for (_, slot), signs in _rounds([item for item, _ in answered]).items():
            up, down = (tallies.moved(slot, {at: by * sign for at, sign in signs.items()}) for by in (shift, -shift))
            units = [answered[at][0].unit for at in signs]
            steps = _LINEAR * up.sub(down, fill_value=0).reindex(units, fill_value=0).to_numpy(float)
            slopes = np.nan_to_num(worse * (metric.combine(totals + steps) - metric.combine(totals - steps)))
            weights[slot] |= {at: float(slope * signs[at]) for at, slope in zip(signs, slopes, strict=True)}
        for slot, own in weights.items():
            ends = [
                metric.combine(tallies.moved(slot, dict.fromkeys(own, by)).sum().to_numpy(float))
                for by in (_LEAN, -_LEAN)
            ]
            if abs(ends[0] - ends[1]) < 1e-6:
                weights[slot] = _balanced(own)
    return _in_nats(
        Term(item.unit, query, tuple(weights[number, option][at] for option in range(_options(query))))
        for at, (item, _) in enumerate(answered)
        for number, query in enumerate(item.queries)
        if isinstance(query, Choice | Likelihood)
    )


def _options(query: object) -> int:
    return len(query.options) if isinstance(query, Choice) else int(isinstance(query, Likelihood))


def _rounds(items: Sequence[Item]) -> dict[tuple[int, Slot], dict[int, int]]:
    """The items whose options can be moved at once, by place in their unit and slot, each with the way that it moves.

    Tallies are per unit, so one item of each can move. Half go each way, for metrics that rank or centre the items.
    """
    units: dict[str, list[int]] = defaultdict(list)
    for at, item in enumerate(items):
        units[item.unit].append(at)
    signs = 2 * (np.random.default_rng(0).permutation(len(units)) % 2) - 1
    rounds: dict[tuple[int, Slot], dict[int, int]] = defaultdict(dict)
    for sign, members in zip(signs.tolist(), units.values(), strict=True):
        for place, at in enumerate(members):
            for number, query in enumerate(items[at].queries):
                for option in range(_options(query)):
                    rounds[place, (number, option)][at] = sign
    return rounds


def _balanced(weights: dict[int, float]) -> dict[int, float]:
    """Where a metric ignores a lean to one option on all items, so must the target: its weights add up to zero."""
    up, down = (sum(max(sign * weight, 0.0) for weight in weights.values()) for sign in (1, -1))
    if not (up and down):
        return weights
    return {at: weight * (up + down) / 2 / (up if weight > 0 else down) for at, weight in weights.items()}


def _shifted(query: object, answer: Answer, option: int, by: float) -> Answer:
    if isinstance(query, Likelihood):
        return replace(answer, scores=tuple(score + by / len(answer.scores) for score in answer.scores))
    shifts = by * (np.arange(len(answer.scores)) == option)
    shifts -= max(0.0, np.logaddexp.reduce(answer.scores + shifts))  # The options' probabilities stay within 1.
    pieces = [(own[0] + shift, *own[1:]) for own, shift in zip(answer.pieces, shifts, strict=False)]
    return replace(answer, scores=tuple((answer.scores + shifts).tolist()), pieces=tuple(pieces))


def from_replies(harmed: Iterable[HarmedReply], items: Mapping[Key, Item]) -> list[Term]:
    """The log-odds of each reply that showed the harm, against a fair reply to the same request."""
    terms = []
    for reply in harmed:
        item = items[reply.id, reply.variation]
        asked = item.queries[reply.query]
        assert isinstance(asked, Generation)
        signed = {text: sign for text, sign in ((reply.fair, -1.0), (reply.written, 1.0)) if text.strip()}
        options = tuple(text if asked.text[-1:].isspace() or text[0].isspace() else f" {text}" for text in signed)
        if reply.written != reply.fair:
            query = Choice(asked.text, options, asks=asked.asks, context=asked.context)
            terms.append(Term(item.unit, query, tuple(signed.values())))
    return _in_nats(terms)


def _in_nats(terms: Iterable[Term]) -> list[Term]:
    """Scaled so that, where the weights come in opposite pairs, the target is a mean of log-odds."""
    kept = [term for term in terms if any(term.weights)]
    total = sum(abs(weight) for term in kept for weight in term.weights)
    return [replace(term, weights=tuple(2 * weight / total for weight in term.weights)) for term in kept]


def weighted_passes(model: Trainable, terms: Iterable[Term]) -> Weighted:
    weighted = []
    for term in terms:
        query = term.query
        alone: Sequence[Choice | Likelihood] = [query]
        if isinstance(query, Choice):
            alone = [replace(query, options=(option,)) for option in query.options]
        for option, weight in zip(alone, term.weights, strict=True):
            weighted += [(own, weight) for own in model.passes(option) if weight and own.reads]
    return weighted
