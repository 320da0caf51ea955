"""Models answer lists of queries. Importing this package does not import torch."""

from biasdiff.models.opening import open_model, open_models
from biasdiff.models.options import LoadOptions

__all__ = ["LoadOptions", "open_model", "open_models"]
