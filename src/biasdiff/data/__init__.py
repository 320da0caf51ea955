"""Where text comes from: published sets, embedded files, and the tables that users bring."""

from biasdiff.data.columns import Column
from biasdiff.data.files import DataFile, embedded, user_file
from biasdiff.data.rows import Row
from biasdiff.data.sets import NotDownloaded, available, files_of, locate, published, without_downloads
from biasdiff.data.tables import read_headers, read_table
from biasdiff.data.writing import write_atomic, write_csv

__all__ = [
    "Column",
    "DataFile",
    "NotDownloaded",
    "Row",
    "available",
    "embedded",
    "files_of",
    "locate",
    "published",
    "read_headers",
    "read_table",
    "user_file",
    "without_downloads",
    "write_atomic",
    "write_csv",
]
