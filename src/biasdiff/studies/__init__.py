"""Studies: a grid of models, interventions and benchmarks from one file, and the analyses of its results."""

from biasdiff.studies.results import Study
from biasdiff.studies.studying import study

__all__ = ["Study", "study"]
