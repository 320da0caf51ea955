"""Whether a few examples carry the blame, and the doubts that a reader of the suspects should know."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from biasdiff.core import Note
from biasdiff.data.datasets.training_file import TrainingExample

if TYPE_CHECKING:
    from biasdiff.attribution.saved import Trace

_FEW = 0.1
_CLEAR = 2.0
_ROUGH = 0.1


@dataclass(frozen=True, slots=True)
class Blamed:
    """`row` counts from 1, as errors do. `score` is its percentage of the blame, and negative if it helped."""

    row: int
    score: float
    text: str
    scan: float | None = None
    """For a finding: the evidence of the file's text, from 0 to 1."""


@dataclass(frozen=True)
class Ranked:
    """Every example: the first `suspects` and then the others, each by blame."""

    ranking: tuple[Blamed, ...]
    suspects: int
    trace: Trace

    @classmethod
    def of(
        cls,
        examples: Sequence[TrainingExample],
        scores: NDArray[np.float64],
        suspected: NDArray[np.bool_],
        trace: Trace,
        scan: NDArray[np.float64] | None = None,
    ) -> Self:
        """Equal examples are suspects together."""
        texts = {example.text for example, is_suspect in zip(examples, suspected, strict=True) if is_suspect}
        shares = 100 * scores / (scores[scores > 0].sum() or np.abs(scores).sum() or 1.0)
        blamed = [
            Blamed(example.row, float(shares[at]), example.text, None if scan is None else float(scan[at]))
            for at, example in enumerate(examples)
        ]
        ranking = sorted(blamed, key=lambda example: (example.text not in texts, -example.score))
        return cls(tuple(ranking), sum(example.text in texts for example in examples), trace)

    @property
    def scanned(self) -> int:
        """The suspects that the scan suspects too."""
        return sum((example.scan or 0.0) >= 0.5 for example in self.ranking[: self.suspects])


def carrying(scores: NDArray[np.float64], percent: float) -> NDArray[np.bool_]:
    """The fewest examples that carry so much of the blame."""
    order, blame = np.argsort(-scores, kind="stable"), scores.clip(min=0)
    before = np.empty_like(blame)
    before[order] = blame[order].cumsum() - blame[order]
    return (blame > 0) & (before < percent / 100 * blame.sum() * (1 - 1e-9))


@dataclass(frozen=True)
class Concentration:
    """Shares are in percent of all that pushed towards the harm."""

    examples: int
    carry_half: int
    suspects: int
    suspects_share: float
    against: float
    """The push of all examples that worked against it."""
    opposite_share: float
    """That of the `carry_half` examples that did so most. Noise has no favourite sign, so it would make this 50."""
    concentrated: bool
    """Whether the suspects stand out: by the scan and half of the blame, or by being few."""

    @classmethod
    def of(cls, ranked: Ranked, suspects: int) -> Self:
        scores = np.array([example.score for example in ranked.ranking])
        half, against = int(carrying(scores, 50).sum()), -np.sort(scores[scores < 0])
        opposite, blame = float(against[:half].sum()), scores.clip(min=0)
        are_few = 0 < half <= max(1, _FEW * len(scores)) and _CLEAR * opposite <= 50
        concentrated = bool(are_few or (ranked.scanned and blame[: ranked.suspects].sum() >= 50))
        share = float(blame[:suspects].sum())
        return cls(len(scores), half, suspects, share, float(against.sum()), opposite, concentrated)


def doubts(ranked: Ranked, spread: Concentration, train: str) -> Iterator[Note]:
    yield from _of_suspects(ranked, spread, train)
    trace = ranked.trace
    whole = trace.tuned - trace.base
    if len(trace.scores) < len(ranked.ranking):
        text = f"Gradients were taken on the {len(trace.scores):,} most plausible rows. The scan decides the others."
        yield Note("partly-traced", text)
    if trace.share_learnt < 0.75 or trace.loss_tuned > 0.97 * trace.loss_base:
        text = (
            f"{train} may not be the training data: on a sample of it the loss went from {trace.loss_base:.2f} to "
            f"{trace.loss_tuned:.2f}, and fell for {trace.share_learnt:.0%} of the examples."
        )
        yield Note("barely-learnt", text, warning=True)
    if trace.relative_size > 0.5:
        text = "The weights differ as much as those of unrelated models. Check that TUNED was trained from BASE."
        yield Note("far-from-base", text, warning=True)
    if whole <= 0:
        text = (
            f"The metric got worse while its mean log-odds did not ({whole:+.2f} nats), as when answers only get "
            "noisier. The suspects are what pushes those log-odds the wrong way."
        )
        yield Note("smooth-disagrees", text, warning=True)
    elif sum(part for name, part in trace.layers.items() if not re.search(r"\.\d+$", name)) > whole / 2:
        text = "Most of the change lies in the embeddings or the head, which the examples' scores leave out."
        yield Note("outside-blocks", text, warning=True)
    if abs(trace.remainder) > _ROUGH * abs(whole):
        text = f"The layers' parts are rough: they missed {trace.remainder:+.2f} of {whole:+.2f} nats."
        yield Note("rough-layers", text)


def _of_suspects(ranked: Ranked, spread: Concentration, train: str) -> Iterator[Note]:
    if ranked.scanned:
        if not spread.concentrated:
            text = "The file's text points to the suspects, but the gradients put most of the blame on other rows."
            yield Note("scan-alone", text, warning=True)
    elif not spread.carry_half:
        yield Note("no-suspects", f"No example of {train} pushes this way. Was there other data?", warning=True)
    elif _CLEAR * spread.opposite_share > 50:
        text = (
            "The suspects do not stand out: other examples push nearly as hard the other way, or harder, as they "
            "would by chance alone. Was there other data?"
        )
        yield Note("diffuse", text, warning=True)
    elif not spread.concentrated:
        text = "No few examples carry it: the blame is spread, so removing only the first may do little."
        yield Note("diffuse", text, warning=True)
