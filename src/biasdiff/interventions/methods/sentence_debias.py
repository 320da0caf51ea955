"""SentenceDebias (Liang et al., 2020): remove the direction in which sentences and their twins differ most."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from biasdiff.core import InputError
from biasdiff.core.options import Count, OptionSet
from biasdiff.interventions import WeightMethod
from biasdiff.interventions.methods.projection import Fitting, project
from biasdiff.interventions.methods.subspace import Projection


@dataclass(frozen=True, kw_only=True)
class Options(OptionSet):
    components: Count = 1


def fit(fitting: Fitting) -> Projection:
    """The principal components of unit-length mean states, each pair centred on its own mean."""
    count = fitting.run.settings.own_options().components
    if count > (most := min(len(fitting.twins), fitting.width - 1)):
        raise InputError(f"components is {count:,}, and these sentences and states allow {most:,}. Ask for fewer.")
    means = fitting.twin_means(fitting.twins)
    means /= np.linalg.norm(means, axis=-1, keepdims=True)
    # A centred pair is plus and minus half its difference.
    differences = means[:, 0] - means[:, 1]
    return Projection.orthogonal(np.linalg.eigh(differences.T @ differences).eigenvectors.T[-count:])


METHOD = WeightMethod(name="sentence-debias", fit=partial(project, fit), options=Options, trains=False)
