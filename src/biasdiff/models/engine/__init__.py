"""The engine: the log-probabilities of a list of passes, as the plain reference gives them, but fast."""

from biasdiff.models.engine.executor import Engine

__all__ = ["Engine"]
