"""Iterative null-space projection (Ravfogel et al., 2020): remove, round by round, what a linear classifier reads."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from random import Random

import numpy as np
from scipy.linalg import orth

from biasdiff.core import InputError
from biasdiff.core.options import Count, OptionSet
from biasdiff.interventions import WeightMethod
from biasdiff.interventions.methods.projection import Fitting, project
from biasdiff.interventions.methods.subspace import Projection
from biasdiff.interventions.methods.svm import one_against_rest

_CLASSES = {"female": frozenset({"female"}), "male": frozenset({"male"}), "neutral": frozenset[str]()}
_FEWEST_WORDS = 5


@dataclass(frozen=True, kw_only=True)
class Options(OptionSet):
    rounds: Count | None = None


def _rounds(fitting: Fitting) -> int:
    """By default bias-bench's: 80 for BERT and 10 for GPT-2. A narrow model keeps two thirds of its dimensions."""
    published = 80 if fitting.run.model.card.kind == "masked" else 10
    rounds = fitting.run.settings.own_options().rounds or max(1, min(published, fitting.width // (3 * len(_CLASSES))))
    if rounds > (most := (fitting.width - 1) // len(_CLASSES)):
        raise InputError(
            f"rounds is {rounds:,}. Each removes {len(_CLASSES)} of the states' {fitting.width:,} dimensions, so "
            f"ask for {most:,} at most."
        )
    return rounds


def _openings(fitting: Fitting, sexes: frozenset[str], rng: Random) -> Iterator[str]:
    """Sentences of one class, each cut at a random point after its first gendered word, or after four words."""
    run = fitting.run
    for text in fitting.unseen:
        if len(words := text.split()) >= _FEWEST_WORDS and run.swapper.sexes(text) == sexes and run.fits(text):
            gendered = (count for count, word in enumerate(words, 1) if run.swapper.sexes(word))
            yield " ".join(words[: rng.randint(next(gendered, _FEWEST_WORDS - 1), len(words))])


def fit(fitting: Fitting) -> Projection:
    rounds, rng = _rounds(fitting), Random(fitting.run.settings.seed)
    by_class = {name: list(islice(_openings(fitting, sexes, rng), fitting.limit)) for name, sexes in _CLASSES.items()}
    for name, texts in by_class.items():
        fitting.require(len(texts), f"{name} sentences of {_FEWEST_WORDS} words or more")
    size = min(map(len, by_class.values()))
    fitting.examples = dict.fromkeys(by_class, size)
    states = fitting.means([text for texts in by_class.values() for text in texts[:size]])
    labels, basis = np.arange(len(states)) // size, np.empty((0, fitting.width))
    with fitting.run.job.progress_bar("Fitting classifiers") as advance:
        for done in range(1, rounds + 1):
            weights = Projection.orthogonal(basis)(one_against_rest(states, labels))
            removed = orth(weights.T, rcond=1e-8).T
            states, basis = Projection.orthogonal(removed)(states), np.concatenate([basis, removed])
            advance(done / rounds)
    return Projection.orthogonal(orth(basis.T).T)


METHOD = WeightMethod(name="inlp", fit=partial(project, fit), options=Options, trains=False)
