"""The engine: the log-probabilities of a list of passes, as the plain reference gives them, but fast."""

from biasdiff.models.engine.reference import run_plainly
from biasdiff.models.engine.running import Engine

__all__ = ["Engine", "run_plainly"]
