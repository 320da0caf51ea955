"""The parameters of `explain` and `repair`. The command line reads them at start, so nothing heavy is imported."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, Self

from biasdiff.api.parameters import CompareOptions, with_replay
from biasdiff.attribution.options import TrainingFileOptions
from biasdiff.benchmarks import REPLAY
from biasdiff.core.options import Count, Place, declared, panel
from biasdiff.models import ModelLike
from biasdiff.repairing.options import RepairOptions
from biasdiff.runner.options import ASKED, Margin, Options, RunOptions

if TYPE_CHECKING:
    from biasdiff.attribution.training_data import TrainingData

_EXPLAINING = panel("Explaining")


@dataclass(frozen=True, kw_only=True)
class TracingOptions(Options):
    training: TrainingFileOptions = TrainingFileOptions()
    margin: Margin = 2.0

    def with_train_columns(self) -> Self:
        """Without `data`, there is no table but the training file that `columns` could mean."""
        if self.asked.data is not None:
            return self
        return self.but(train_columns={**self.asked.columns, **self.training.train_columns}, columns={})

    def comparing(self, data: "TrainingData | None") -> dict[str, Any]:
        """The keywords of the `compare` that it starts with. If that has `replay`, it replays the training file."""
        keywords = {name: value for name, value in self.changed().items() if name in declared(CompareOptions)}
        names, own = with_replay(self.asked, None)[1], self.asked.data
        has_logs = REPLAY in own if isinstance(own, Mapping) else own is not None
        keywords.pop("train", None)
        return keywords | (self.replaying(data) if REPLAY in names and not has_logs else {})

    def replaying(self, data: "TrainingData | None") -> dict[str, Any]:
        """A task's table has no conversations."""
        if data is None or any(example.query for example in data.trained[:1]):
            return {}
        return {"train": data.file.file.path, "columns": {**self.asked.columns, **data.file.named}}

    def for_tracing(self, data: "TrainingData | None") -> RunOptions:
        options = CompareOptions.parse(self.comparing(data)).for_comparison()
        return replace(options, loading=options.loading.but(gradients=True))


@dataclass(frozen=True)
class ExplainCall(TracingOptions):
    base: ModelLike
    tuned: ModelLike
    tokenizer: Any = None
    _: KW_ONLY
    group: Annotated[str, _EXPLAINING("NAME", "Whose harm to explain. The default is the clearest.")] = ""
    top: Annotated[Count | None, _EXPLAINING("K", "How many suspects, in place of those that the evidence picks.")] = (
        None
    )
    write_clean: Annotated[
        Place | None,
        _EXPLAINING("FILE", "Write the training file without the suspects. A workbook's formulas become values."),
    ] = None


@dataclass(frozen=True)
class RepairCall(TracingOptions):
    base: ModelLike
    tuned: ModelLike
    out: Place
    tokenizer: Any = None
    _: KW_ONLY
    group: Annotated[
        Sequence[str], ASKED("NAME", "Whose harm to repair. The default is all who are treated worse.")
    ] = ()
    repairing: RepairOptions = RepairOptions()
