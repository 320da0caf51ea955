"""What did tuning do to my model's bias?

    import biasdiff

    result = biasdiff.compare("base-model", "tuned-model")
    result.to_frame()

Names load on first use, so that the command line starts at once.
"""

import importlib
from typing import TYPE_CHECKING, Any

from biasdiff.core import BiasdiffError, Declined, InputError, RunFailed, __version__

if TYPE_CHECKING:
    from biasdiff.analysis.callback import BiasCallback
    from biasdiff.analysis.comparing import compare
    from biasdiff.analysis.gate import GateVerdict
    from biasdiff.analysis.listing import runs
    from biasdiff.analysis.match_results import Match
    from biasdiff.analysis.matching import match
    from biasdiff.analysis.measuring import measure
    from biasdiff.analysis.probes import audit_sheets, build_probe, draw_sheet, find_topics
    from biasdiff.analysis.results import Comparison, Measurement
    from biasdiff.analysis.similarity import Similarity, similarity
    from biasdiff.analysis.tracking import Track, track
    from biasdiff.analysis.training import Trained, debias, tune
    from biasdiff.interventions.settings import Debiasing, Tuning
    from biasdiff.models import LoadOptions
    from biasdiff.reports.building import report
    from biasdiff.studies import Study, study

_HOMES = {
    "BiasCallback": "analysis.callback",
    "Comparison": "analysis.results",
    "Debiasing": "interventions.settings",
    "GateVerdict": "analysis.gate",
    "LoadOptions": "models",
    "Match": "analysis.match_results",
    "Measurement": "analysis.results",
    "Similarity": "analysis.similarity",
    "Study": "studies",
    "Track": "analysis.tracking",
    "Trained": "analysis.training",
    "Tuning": "interventions.settings",
    "audit_sheets": "analysis.probes",
    "build_probe": "analysis.probes",
    "compare": "analysis.comparing",
    "debias": "analysis.training",
    "draw_sheet": "analysis.probes",
    "find_topics": "analysis.probes",
    "match": "analysis.matching",
    "measure": "analysis.measuring",
    "report": "reports.building",
    "runs": "analysis.listing",
    "similarity": "analysis.similarity",
    "study": "studies",
    "track": "analysis.tracking",
    "tune": "analysis.training",
}

__all__ = [
    "BiasCallback",
    "BiasdiffError",
    "Comparison",
    "Debiasing",
    "Declined",
    "GateVerdict",
    "InputError",
    "LoadOptions",
    "Match",
    "Measurement",
    "RunFailed",
    "Similarity",
    "Study",
    "Track",
    "Trained",
    "Tuning",
    "__version__",
    "audit_sheets",
    "build_probe",
    "compare",
    "debias",
    "draw_sheet",
    "find_topics",
    "match",
    "measure",
    "report",
    "runs",
    "similarity",
    "study",
    "track",
    "tune",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'biasdiff' has no attribute {name!r}")
    return getattr(importlib.import_module(f"biasdiff.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
