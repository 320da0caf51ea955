"""The steps of a chain that work on the training before them, by their key. A new one costs a module and a row."""

from biasdiff.studies.design import Follower
from biasdiff.studies.steps.explain import ExplainStep
from biasdiff.studies.steps.match import MatchStep
from biasdiff.studies.steps.repair import RepairStep

STEP_KINDS: dict[str, type[Follower]] = {kind.work: kind for kind in (MatchStep, ExplainStep, RepairStep)}
