"""The exact sign test, which for paired yes-or-no outcomes is McNemar's."""

import math
from collections.abc import Sequence


def sign_test(differences: Sequence[int]) -> float:
    """One-sided: the chance of this many positive differences or more, if either sign is as likely. Ties drop out."""
    positive, untied = sum(difference > 0 for difference in differences), sum(map(bool, differences))
    return sum(math.comb(untied, count) for count in range(positive, untied + 1)) / 2**untied
