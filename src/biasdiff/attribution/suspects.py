"""Which training examples are the suspects of a finding: the scan's evidence and the gradients, taken together."""

from collections.abc import Mapping, Sequence
from random import Random

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from biasdiff.attribution.blame import trace
from biasdiff.attribution.drift import Drift
from biasdiff.attribution.finding import Finding
from biasdiff.attribution.training_data import TrainingData
from biasdiff.benchmarks.replay.follow_up import CARRIES_SKEW
from biasdiff.data.datasets.training_file import TrainingExample
from biasdiff.results.concentration import Ranked, carrying
from biasdiff.runner.running import Runner

_MOST_TRACED = 384
"""Of a longer file: a third each for the scan's rows, for the group's other rows, and for anybody's."""
_SCAN_ERROR = 0.1
_SUSPECT_ODDS = 0.5
"""A row that is missed keeps the harm alive, so it costs twice as much as one that is removed for nothing."""
_LEAST_VARIANCE = 0.25
_WITHOUT_SCAN = 90


def ranked(runner: Runner, traced: Drift | Finding, data: TrainingData) -> Ranked:
    """A drift's suspects carry half of its blame."""
    if isinstance(traced, Drift):
        result = trace(runner, traced, data, data.trained)
        scores = np.array(result.scores)
        return Ranked.of(data.trained, scores, carrying(scores, 50), result)
    evidence = traced.evidence(data)
    plausible = _plausible(data.trained, evidence)
    result = trace(runner, traced, data, [data.trained[at] for at in plausible])
    scores, scan = np.zeros(len(data.trained)), np.array([evidence.get(example.row, 0.0) for example in data.trained])
    scores[plausible] = result.scores
    suspected = scan >= CARRIES_SKEW
    if 0 < suspected[plausible].sum() < len(plausible):
        suspected[plausible] = posterior_odds(scan[plausible], scores[plausible]) >= _SUSPECT_ODDS
    elif not suspected.any():
        suspected = carrying(scores, _WITHOUT_SCAN)
    return Ranked.of(data.trained, scores, suspected, result, scan)


def _plausible(examples: Sequence[TrainingExample], evidence: Mapping[int, float]) -> list[int]:
    """The places of those that are worth a gradient. The scan's word stands for the rest."""
    shuffled, third = Random(0).sample(range(len(examples)), len(examples)), _MOST_TRACED // 3
    scanned = [at for at in shuffled if evidence.get(examples[at].row, 0.0) >= CARRIES_SKEW]
    of_group = [at for at in shuffled if 0 < evidence.get(examples[at].row, 0.0) < CARRIES_SKEW]
    others = [at for at in shuffled if not evidence.get(examples[at].row)]
    return sorted([*scanned[:third], *of_group[:third], *others, *of_group[third:], *scanned[third:]][:_MOST_TRACED])


def posterior_odds(scan: NDArray[np.float64], gradients: NDArray[np.float64]) -> NDArray[np.float64]:
    """That each row is a cause, by Bayes's rule: the scan gives the prior, and the gradients the likelihood ratio.

    That is a linear discriminant on their normal scores, fitted to the scan's two classes. So gradients overrule the
    scan on a row only as far as they agree with it on the others.
    """
    from scipy.special import ndtri  # The normal quantile, without the slow import of scipy.stats.

    prior, carries = scan.clip(_SCAN_ERROR, 1 - _SCAN_ERROR), scan >= CARRIES_SKEW
    normal = ndtri((pd.Series(gradients).rank().to_numpy() - 0.5) / len(gradients))
    high, low = normal[carries].mean(), normal[~carries].mean()
    variance = max(np.mean((normal - np.where(carries, high, low)) ** 2), _LEAST_VARIANCE)
    return prior / (1 - prior) * np.exp(max(high - low, 0.0) / variance * (normal - (high + low) / 2))
