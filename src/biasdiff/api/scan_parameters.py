"""The parameters of `scan`. The command line reads them at start, so nothing heavy is imported."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Annotated

from biasdiff.core.options import OptionSet, Place, panel

_SCANNING = panel("Scanning")


@dataclass(frozen=True)
class ScanCall(OptionSet):
    file: Place
    _: KW_ONLY
    write_balanced: Annotated[
        Place | None, _SCANNING("FILE", "Write a copy, in the file's own format, that has none of the findings.")
    ] = None
    columns: Annotated[
        Mapping[str, str], _SCANNING("OURS=YOURS", "Name a column of the file, such as text=Body or label=Outcome.")
    ] = field(default_factory=dict)
    people: Annotated[
        Place | None, _SCANNING("FILE", "A table of your own groups, which are sought beside the built-in ones.")
    ] = None
