"""How the training file is read, for `explain` and `repair`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated

from biasdiff.core.options import OptionSet, Place, panel

_FILE = panel("The training file")


@dataclass(frozen=True, kw_only=True)
class TrainingFileOptions(OptionSet):
    train: Annotated[
        Place | None, _FILE("FILE", "What TUNED was trained on. The default is the file that tune recorded.")
    ] = None
    train_columns: Annotated[
        Mapping[str, str], _FILE("OURS=YOURS", "Name a column of the training file, such as text=Body.")
    ] = field(default_factory=dict)
    template: Annotated[str, _FILE("TEXT", "For a labelled table: the template that it was tuned with.")] = ""
    label_words: Annotated[
        Mapping[str, str], _FILE("LABEL=WORD", "For a labelled table: the words that it was tuned with.")
    ] = field(default_factory=dict)
