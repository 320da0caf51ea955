"""Everything that decides: validity, effects with simultaneous bounds, limits, and one rule. It words nothing."""

from biasdiff.verdict.decision import OPEN_SUSPICIONS, Code, Decision, Reason
from biasdiff.verdict.effects import Effect, effects, furthest, is_total
from biasdiff.verdict.harmless import Drift, HarmlessRange
from biasdiff.verdict.limits import Limits
from biasdiff.verdict.rule import Basis, Excess, Limit, Source, exceeds
from biasdiff.verdict.standing import Standing
from biasdiff.verdict.validity import Validity

__all__ = [
    "OPEN_SUSPICIONS",
    "Basis",
    "Code",
    "Decision",
    "Drift",
    "Effect",
    "Excess",
    "HarmlessRange",
    "Limit",
    "Limits",
    "Reason",
    "Source",
    "Standing",
    "Validity",
    "effects",
    "exceeds",
    "furthest",
    "is_total",
]
