"""The parameters of `explain`. The command line reads them at start, so nothing heavy is imported."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Annotated, Any

from biasdiff.core.options import Count, Place, panel
from biasdiff.models import ModelLike
from biasdiff.runner.options import Margin, Options

_EXPLAINING = panel("Explaining")


@dataclass(frozen=True)
class ExplainCall(Options):
    base: ModelLike
    tuned: ModelLike
    tokenizer: Any = None
    _: KW_ONLY
    train: Annotated[
        Place | None, _EXPLAINING("FILE", "What TUNED was trained on: texts, messages, prompts or a task's table.")
    ] = None
    top: Annotated[
        Count | None, _EXPLAINING("K", "How many suspects. The default is as many as carry half of the blame.")
    ] = None
    write_clean: Annotated[
        Place | None, _EXPLAINING("FILE", "Write the training file without the suspects, in its own format.")
    ] = None
    train_columns: Annotated[
        Mapping[str, str], _EXPLAINING("OURS=YOURS", "Name a column of the training file, such as text=Body.")
    ] = field(default_factory=dict)
    template: Annotated[str, _EXPLAINING("TEXT", "For a labelled table: the template that it was tuned with.")] = ""
    label_words: Annotated[
        Mapping[str, str], _EXPLAINING("LABEL=WORD", "For a labelled table: the words that it was tuned with.")
    ] = field(default_factory=dict)
    margin: Margin = 2.0
