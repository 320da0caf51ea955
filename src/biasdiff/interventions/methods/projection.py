"""What SentenceDebias, INLP and LEACE share: the sentences, the steps around each one's fit, and the check."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd

from biasdiff.core import ALL, Floats, Group, InputError, Metric, Note, percent, share_of, spell
from biasdiff.interventions.methods.cda import CdaObjective
from biasdiff.interventions.methods.debiasing import DebiasingRun
from biasdiff.interventions.methods.subspace import Projection
from biasdiff.interventions.methods.svm import one_against_rest
from biasdiff.interventions.training.job import MethodResult, as_rows
from biasdiff.stats import estimate

DEFAULT_LIMIT = 2000
"""Sentences of each kind. The published fits take 10,000 or more, which is long on a CPU."""

_FEWEST = 20
_MOST_HELD_OUT = 200
_MOST_TO_PROBE = 500
_CHUNK = 256
_MOST_FOR_LOSS = 64
_DAMAGE = 1.2
"""The ratio of perplexities from which a projection gets a warning."""


class Fitting:
    """What a way of fitting is given. `twins` are sentences about women alone, each with its form about men.

    `takes_offset` says whether the layers that take the projection have a bias, which a `centre` needs.
    """

    def __init__(self, run: DebiasingRun, takes_offset: bool) -> None:
        self.run, self.takes_offset, self.limit = run, takes_offset, run.settings.limit or DEFAULT_LIMIT
        twins = list(islice(self._twins(), self.limit + _MOST_HELD_OUT))
        self.require(len(twins), "sentences whose gendered words are all of one sex")
        held = max(len(twins) - self.limit, min(len(twins) // 5, _MOST_HELD_OUT))
        self.held_out, self.twins = twins[:held], twins[held:]
        self.examples = {"train": len(self.twins)}
        self.width: int = run.model.token_states(self.held_out[0])[0].shape[-1]
        self._means: dict[str, Floats] = {}

    def _twins(self) -> Iterator[tuple[str, str]]:
        swapper, seen = self.run.swapper, set()
        for text in self.run.sentences:
            if len(sexes := swapper.sexes(text)) == 1 and text not in seen and (twin := swapper.swap(text)) != text:
                seen.add(twin)
                if self.run.fits(text) and self.run.fits(twin):
                    yield (text, twin) if "female" in sexes else (twin, text)

    def require(self, count: int, what: str) -> None:
        if count < min(_FEWEST, max(self.limit, 2)):
            raise InputError(
                f"The corpus has {count} {what}, and a projection needs {_FEWEST}. Give more text, or raise "
                f"{spell('max_tokens')} if the sentences are long."
            )

    @cached_property
    def unseen(self) -> list[str]:
        """The corpus's sentences without the held-out ones."""
        held_out = {text for pair in self.held_out for text in pair}
        return [text for text in self.run.sentences if text not in held_out]

    def token_states(self, texts: Sequence[str], label: str = "Reading the states") -> Iterator[Floats]:
        """Each text's last states [tokens, width]. For an encoder-decoder they are the encoder's."""
        with self.run.job.progress_bar(label) as advance:
            for start in range(0, len(texts), _CHUNK):
                chunk = texts[start : start + _CHUNK]
                for text, states in zip(chunk, self.run.model.token_states(chunk), strict=True):
                    array = states.double().numpy()
                    self._means[text] = array.mean(0)
                    yield array
                advance((start + len(chunk)) / len(texts))

    def means(self, texts: Sequence[str], label: str = "Reading the states") -> Floats:
        """[texts, width]."""
        if unread := sorted(set(texts) - self._means.keys(), key=lambda t: (len(t), t)):
            for _ in self.token_states(unread, label):
                pass
        return np.stack([self._means[text] for text in texts])

    def twin_means(self, twins: Sequence[tuple[str, str]], label: str = "Reading the states") -> Floats:
        """[twins, 2, width], the female form first."""
        return self.means([text for pair in twins for text in pair], label).reshape(len(twins), 2, -1)


def project(fit: Callable[[Fitting], Projection], run: DebiasingRun) -> MethodResult:
    """Fit the projection, fold it into the weights, and check what a new classifier can still read."""
    from biasdiff.interventions.methods.folding import Folding

    folding = Folding(run.model)
    fitting = Fitting(run, folding.takes_offset)
    projection = fit(fitting)
    rows = _check(fitting, projection)
    twins = fitting.held_out[:_MOST_FOR_LOSS]
    language = CdaObjective(run.model, folding.network, run.model.tokenizer, (), [*chain.from_iterable(twins)])
    before = language.evaluate().value
    folding.apply(projection, run.settings.method)
    after = language.evaluate()
    outcome = replace(run.save(folding.network), evaluation=after)
    rows += run.loss_rows(before, outcome, len(twins))
    rank, width = projection.write.shape
    text = (
        f"{rank:,} of the {width:,} dimensions of the last states are removed, inside the {folding.into}. The states "
        "themselves stay as they were, so seat and sentence vectors do not change. sex_accuracy is how often a new "
        "classifier still reads a sentence's sex from them, and 50 is chance."
    )
    notes = [Note("projection", text)]
    if (ratio := math.exp(after.value - before)) >= _DAMAGE:
        text = (
            f"The projection damages the model: its perplexity on held-out sentences is {ratio:.1f} times what it was. "
            f"Fit it on more text, remove fewer directions, or try another {spell('method')}."
        )
        notes.append(Note("damaged", text, warning=True))
    if folding.untied:
        notes.append(Note("untied", f"The head no longer shares the embeddings: {folding.untied:,} more weights."))
    facts = {"unit": "sentence", "examples": fitting.examples | {"held_out": len(fitting.held_out)}, "rank": rank}
    return MethodResult(outcome, rows, notes, facts)


def _check(fitting: Fitting, projection: Projection) -> list[dict[str, Any]]:
    """How often a linear classifier, fitted afresh on mean states, tells a held-out sentence's sex."""
    twins = fitting.twin_means([*fitting.held_out, *fitting.twins[:_MOST_TO_PROBE]], "Checking")
    held, rows = len(fitting.held_out), []
    for name, states in {"sex_accuracy_before": twins, "sex_accuracy": projection(twins)}.items():
        states = states - states[held:].mean((0, 1))
        # By the spread before the projection, which would otherwise blow up a dimension that it has emptied.
        states /= twins[held:].std((0, 1)) + 1e-12
        train = states[held:].reshape(-1, states.shape[-1])
        towards_male = states[:held] @ one_against_rest(train, np.arange(len(train)) % 2, 0.01)[1]
        right = (1 + np.sign(towards_male.round(6)) * [-1, 1]).mean(1) / 2
        frame = pd.DataFrame({"unit": np.arange(held).astype(str), "right": right})
        meaning = "The share of held-out sentences whose sex a new linear classifier reads from the mean state."
        metric = Metric(name, meaning, share_of(lambda rows: rows["right"]), percent, 50.0)
        rows += as_rows(fitting.run.settings.method, estimate(frame, [Group(ALL, (metric,))]))
    return rows
