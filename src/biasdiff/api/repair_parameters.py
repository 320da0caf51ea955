"""The parameters of `repair`. The command line reads them at start, so nothing heavy is imported."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Annotated, Any

from biasdiff import benchmarks
from biasdiff.core.options import Place, panel
from biasdiff.interventions.repairs import REPAIR_METHODS
from biasdiff.models import ModelLike
from biasdiff.runner.options import BenchmarkOptions, Margin, Options, RunOptions

_REPAIRING = panel("Repairing")
NO_CHECK = "none"


@dataclass(frozen=True)
class RepairCall(Options):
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
    margin: Margin = 2.0

    def for_checks(self) -> RunOptions | None:
        """The options under which the other benchmarks are compared, or None if there are no others."""
        if tuple(self.check) in ((), (NO_CHECK,)):
            return None
        scored = benchmarks.expand(self.asked.benchmark)
        names = [name for name in benchmarks.expand(self.check) if name not in scored]
        asked = BenchmarkOptions(benchmark=self.check, seed=self.asked.seed)
        return self.run_options(names, gradients=True, asked=asked) if names else None
