"""The options that only `repair` has."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from biasdiff.benchmarks import FIRST_LOOK
from biasdiff.core.options import OptionSet, Place, panel
from biasdiff.interventions.repairs import REPAIR_METHODS

NO_CHECK = "none"
_REPAIRING = panel("Repairing")


@dataclass(frozen=True, kw_only=True)
class RepairOptions(OptionSet):
    held_out: Annotated[
        Place | None, _REPAIRING("FILE", "Harmless examples of your task, on which to measure the gain.")
    ] = None
    method: Annotated[
        Sequence[str], _REPAIRING("NAME", lambda: f"From: {', '.join(REPAIR_METHODS)}. The default is all that apply.")
    ] = ()
    check: Annotated[
        Sequence[str], _REPAIRING("NAME", f"Further benchmarks on which the repair is gated, or {NO_CHECK}.")
    ] = (FIRST_LOOK,)
    overwrite: Annotated[bool, _REPAIRING("", "Replace a model that the folder holds.")] = False
