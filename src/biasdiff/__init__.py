"""What did tuning do to my model's bias?

    import biasdiff

    result = biasdiff.compare("base-model", "tuned-model")
    result.to_frame()

Names load on first use, so that the command line starts at once.
"""

import ast
import importlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from biasdiff.core import BiasdiffError, Declined, InputError, RunFailed, __version__

if TYPE_CHECKING:
    from biasdiff.api.anchor import Anchor as Anchor
    from biasdiff.api.callback import BiasCallback as BiasCallback
    from biasdiff.api.compare import compare as compare
    from biasdiff.api.compare import compare_candidates as compare_candidates
    from biasdiff.api.explain import explain as explain
    from biasdiff.api.measure import measure as measure
    from biasdiff.api.probes import audit_sheets as audit_sheets
    from biasdiff.api.probes import build_probe as build_probe
    from biasdiff.api.probes import draw_sheet as draw_sheet
    from biasdiff.api.probes import find_topics as find_topics
    from biasdiff.api.register import register as register
    from biasdiff.api.repair import repair as repair
    from biasdiff.api.report import report as report
    from biasdiff.api.runs import runs as runs
    from biasdiff.api.scan import scan as scan
    from biasdiff.api.similarity import similarity as similarity
    from biasdiff.api.track import track as track
    from biasdiff.api.train import debias as debias
    from biasdiff.api.train import tune as tune
    from biasdiff.interventions.settings import Debiasing as Debiasing
    from biasdiff.interventions.settings import Tuning as Tuning
    from biasdiff.models import LoadOptions as LoadOptions
    from biasdiff.results.candidates import Candidates as Candidates
    from biasdiff.results.comparison import Comparison as Comparison
    from biasdiff.results.explanation import Explanation as Explanation
    from biasdiff.results.gate_verdict import GateVerdict as GateVerdict
    from biasdiff.results.match import Match as Match
    from biasdiff.results.measurement import Measurement as Measurement
    from biasdiff.results.repaired import Repaired as Repaired
    from biasdiff.results.scanned import Scanned as Scanned
    from biasdiff.results.similarity import Similarity as Similarity
    from biasdiff.results.track import Track as Track
    from biasdiff.results.trained import Trained as Trained
    from biasdiff.studies import Study as Study
    from biasdiff.studies import study as study
    from biasdiff.studies.matching import match as match

# The imports above are the one list of public names: type checkers follow them, and `__getattr__` runs one on demand.
_HOMES = {
    alias.asname: str(node.module)
    for node in ast.walk(ast.parse(Path(__file__).read_bytes()))
    if isinstance(node, ast.ImportFrom)
    for alias in node.names
    if alias.asname
}

__all__ = ["BiasdiffError", "Declined", "InputError", "RunFailed", "__version__", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'biasdiff' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted(__all__)
