"""A few corrective steps. `corrective.py` has them, since it imports torch."""

from collections.abc import Callable

from biasdiff.interventions.repairs.method import Candidate, RepairJob, RepairMethod


def _start(job: RepairJob) -> Callable[[float], Candidate]:
    from biasdiff.interventions.repairs.corrective import Correction

    return Correction(job).at


def _declines(job: RepairJob) -> str | None:
    return None if job.scored or job.counterfactuals else "There are no probabilities or fair replies to train towards."


METHOD = RepairMethod(
    name="steps",
    start=_start,
    strengths=(16, 32, 64),
    describe=lambda strength: f"{strength:.3g} steps",
    declines=_declines,
    refinements=4,
)
