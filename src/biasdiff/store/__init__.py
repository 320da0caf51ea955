"""Stored runs."""

from biasdiff.store.export import export_runs, import_runs, is_export
from biasdiff.store.folder import Store
from biasdiff.store.run import FORMAT, Record, Run

__all__ = ["FORMAT", "Record", "Run", "Store", "export_runs", "import_runs", "is_export"]
