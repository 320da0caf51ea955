"""Run the tuned model's own training again, without the examples that carry a share of the blame."""

import shutil
from collections.abc import Callable
from pathlib import Path

from biasdiff.core import spell
from biasdiff.interventions.repairs.method import Candidate, RepairJob, RepairMethod
from biasdiff.interventions.training import folder


def _start(job: RepairJob) -> Callable[[float], Candidate]:
    def at(strength: float) -> Candidate:
        assert job.blame
        assert job.train_without
        out = job.work / f"retrained-{strength:g}"
        model = job.train_without([example.row for example in job.blame.suspects(strength)], out)

        def save(target: Path) -> None:
            shutil.copytree(out, target, ignore=shutil.ignore_patterns(folder.RECORD, folder.PREDICTIONS))

        return Candidate(model, save)

    return at


def _declines(job: RepairJob) -> str | None:
    if job.train_without is None or job.blame is None:
        return (
            f"It needs a model that biasdiff tune made from the file in {spell('train')}, and for a finding or a long "
            "file is tried only if it is named. Otherwise, train again on the file from explain --write-clean."
        )
    return None


METHOD = RepairMethod(
    name="retrain",
    start=_start,
    strengths=(0.5, 0.8, 1.0),
    describe=lambda strength: f"without the examples that carry {strength:.0%} of the blame",
    declines=_declines,
    refinements=0,
)
