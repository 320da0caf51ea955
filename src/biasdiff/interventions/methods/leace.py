"""LEACE (Belrose et al., 2023): the least change to the states after which the two sexes have one mean."""

from functools import partial

import numpy as np

from biasdiff.core import Floats
from biasdiff.interventions import WeightMethod
from biasdiff.interventions.methods.projection import Fitting, project
from biasdiff.interventions.methods.subspace import Projection


def fit(fitting: Fitting) -> Projection:
    """Fitted on the states of tokens, since it is applied to those. Each sentence weighs the same.

    With two classes, whitening, projecting and undoing the whitening come to one oblique direction. Where the layers
    have no bias to hold an offset, second moments take the place of the covariance, which gives the least change
    among maps without one.
    """
    texts = [text for pair in sorted(fitting.twins, key=lambda pair: len(pair[0])) for text in pair]
    moments, tokens = np.zeros((fitting.width, fitting.width)), 0
    for states in fitting.token_states(texts):
        moments += states.T @ (states / (len(states) * len(texts)))
        tokens += len(states)
    female, male = fitting.twin_means(fitting.twins).mean(0)
    mean, difference = (female + male) / 2, female - male
    spread = _shrunk(moments - np.outer(mean, mean), tokens)
    read = np.linalg.solve(spread if fitting.takes_offset else spread + np.outer(mean, mean), difference)
    return Projection(read[:, None] / (read @ difference), difference[None], mean if fitting.takes_offset else None)


def _shrunk(covariance: Floats, samples: int) -> Floats:
    """Oracle approximating shrinkage (Chen et al., 2010), which also makes the matrix invertible."""
    width, trace, squares = len(covariance), np.trace(covariance), (covariance**2).sum()
    share = min(1.0, (squares + trace**2) / ((samples + 1) * (squares - trace**2 / width)))
    return (1 - share) * covariance + share * trace / width * np.eye(width)


METHOD = WeightMethod(name="leace", fit=partial(project, fit), trains=False)
