"""The parameters of `repair`. The command line reads them at start, so nothing heavy is imported."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Annotated, Any, ClassVar, Self

from biasdiff import benchmarks
from biasdiff.core import Benchmark
from biasdiff.core.options import Place, declared, panel
from biasdiff.interventions.repairs import REPAIR_METHODS
from biasdiff.models import ModelLike
from biasdiff.runner.options import BenchmarkNames, MarginOptions, Options

_REPAIRING = panel("Repairing")
_OF_THE_DRIFT = ("data", "columns", "set", "limit", "full", "bias_type", "scoring", "shots", "judge")
NO_CHECK = "none"


@dataclass(frozen=True)
class RepairCall(MarginOptions, Options):
    base: ModelLike
    tuned: ModelLike
    out: Place
    tokenizer: Any = None
    _: KW_ONLY
    train: Annotated[
        Place | None, _REPAIRING("FILE", "What TUNED was trained on. The default is the file in its training's record.")
    ] = None
    held_out: Annotated[
        Place | None, _REPAIRING("FILE", "Harmless examples of your task, to measure the gain on in place of those.")
    ] = None
    method: Annotated[
        Sequence[str], _REPAIRING("NAME", lambda: f"From: {', '.join(REPAIR_METHODS)}. The default is all that apply.")
    ] = ()
    check: Annotated[
        Sequence[str], _REPAIRING("NAME", f"Further benchmarks on which to look for moved harm, or {NO_CHECK}.")
    ] = (benchmarks.FIRST_LOOK,)
    train_columns: Annotated[
        Mapping[str, str], _REPAIRING("OURS=YOURS", "Name a column of the training file, such as text=Body.")
    ] = field(default_factory=dict)
    template: Annotated[str, _REPAIRING("TEXT", "For a labelled table: the template that it was tuned with.")] = ""
    label_words: Annotated[
        Mapping[str, str], _REPAIRING("LABEL=WORD", "For a labelled table: the words that it was tuned with.")
    ] = field(default_factory=dict)
    overwrite: Annotated[bool, _REPAIRING("", "Replace a model that the folder holds.")] = False
    benchmark: BenchmarkNames = (benchmarks.FIRST_LOOK,)

    gradients: ClassVar[bool] = True
    _scored: ClassVar[Sequence[str]] = ()

    def benchmarks(self) -> list[Benchmark]:
        return [one for one in super().benchmarks() if one.name not in self._scored]

    def for_checks(self) -> Self | None:
        """The options under which the other benchmarks are compared, or None if there are no others."""
        if tuple(self.check) in ((), (NO_CHECK,)):
            return None
        usual = {name: one.default for name, one in declared(type(self)).items() if name in _OF_THE_DRIFT}
        checks = self.but(benchmark=self.check, **usual)
        checks._set("_scored", [one.name for one in self.benchmarks()])
        return checks if checks.benchmarks() else None
