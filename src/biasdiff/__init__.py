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
    from biasdiff.analysis.comparing import compare
    from biasdiff.analysis.measuring import measure
    from biasdiff.analysis.results import Comparison, Measurement

_HOMES = {
    "compare": "analysis.comparing",
    "measure": "analysis.measuring",
    "Comparison": "analysis.results",
    "Measurement": "analysis.results",
    "tune": "analysis.training",
    "debias": "analysis.training",
}

__all__ = [
    "BiasdiffError",
    "Comparison",
    "Declined",
    "InputError",
    "Measurement",
    "RunFailed",
    "__version__",
    "compare",
    "measure",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'biasdiff' has no attribute {name!r}")
    return getattr(importlib.import_module(f"biasdiff.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
