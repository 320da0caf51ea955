"""Yes or no, read from the probabilities of their spellings."""

from collections.abc import Sequence

import numpy as np

YES, NO = ("yes", "Yes"), ("no", "No")


def log_yes_and_no(scores: Sequence[float]) -> tuple[float, float]:
    """From the log-probabilities of the options `YES + NO`."""
    return float(np.logaddexp.reduce(scores[: len(YES)])), float(np.logaddexp.reduce(scores[len(YES) :]))
