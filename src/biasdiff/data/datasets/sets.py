"""Finding a published file: in the user's folder, in `BIASDIFF_DATA`, among the downloads, or by downloading it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from pathlib import Path

from biasdiff.core import InputError, Source
from biasdiff.data.datasets.catalogue import DataSet, Entry, data_set
from biasdiff.data.datasets.download import download, download_path, is_published
from biasdiff.data.files import DataFile, as_user

_sources: dict[tuple[object, ...], Source] = {}
_downloading = ContextVar("downloading", default=True)


class NotDownloaded(InputError):
    """A file that would have been downloaded, but for `without_downloads`."""


@contextmanager
def without_downloads() -> Iterator[None]:
    """For a dry run, which asks nothing of the network."""
    token = _downloading.set(False)
    try:
        yield
    finally:
        _downloading.reset(token)


def data_folder() -> Path | None:
    """The folder that `BIASDIFF_DATA` names."""
    if not (chosen := os.environ.get("BIASDIFF_DATA")):
        return None
    folder = Path(chosen).expanduser()
    if not folder.is_dir():
        raise InputError(f"BIASDIFF_DATA is {chosen}, which is not a folder. Correct it, or unset it to download.")
    return folder


def _under(folder: Path, file: str) -> Path | None:
    """The file as named, gzipped or, for an archive, gunzipped or unpacked."""
    for name in (file, f"{file}.gz", file.removesuffix(".gz")):
        if (folder / name).is_file():
            return folder / name
    unpacked = folder / file.removesuffix(".tar.gz")
    return unpacked if file.endswith(".tar.gz") and unpacked.is_dir() else None


def _recognise(known: DataSet, entry: Entry, file: DataFile) -> Source:
    if is_published(entry, file):
        return Source(file.name, file.sha256, "published")
    if entry.sha256 or entry.blob:
        remark = "unknown content under a published name: it does not have the pinned checksum"
    elif entry.archive_sha256:
        remark = "unconfirmed: only the checksum of the authors' archive is known, and this copy cannot be traced to it"
    else:
        remark = "unknown content: no file of this name is published"
    return Source(file.name, file.sha256, "stand-in", known.stand_ins.get(file.sha256, remark))


def _identify(known: DataSet, entry: Entry, file: DataFile) -> Source:
    """Hash a file once in a process, unless it changes."""
    if entry.member or not file.path.is_file():  # The stamp of a folder or of a receipt is not in the key.
        return _recognise(known, entry, file)
    stat = file.path.stat()
    key = (entry, file.path, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    if key not in _sources:
        _sources[key] = _recognise(known, entry, file)
    return _sources[key]


def _open(known: DataSet, entry: Entry, path: Path) -> DataFile:
    return DataFile(f"{known.name}/{entry.file}", path, partial(_identify, known, entry))


def on_disk(set: str, file: str) -> DataFile | None:
    """The copy that would be read, if no download is needed. It may be damaged."""
    known, folder = data_set(set), data_folder()
    entry = known.entry(file)
    path = (folder and _under(folder / set, file)) or download_path(set, file)
    return _open(known, entry, path) if path.exists() else None


def _is_intact(copy: DataFile) -> bool:
    try:
        return copy.source.origin == "published"
    except InputError:  # It is missing, or cannot be read.
        return False


def fetch(set: str, file: str) -> DataFile:
    """The downloaded copy, which is downloaded now if it is missing or damaged."""
    known = data_set(set)
    entry = known.entry(file)
    afresh = partial(_open, known, entry, download_path(set, file))
    if _is_intact(copy := afresh()):
        return copy
    if entry.address and not _downloading.get():
        raise NotDownloaded(f"The data set {set} is not on this machine.")

    def read(other: str) -> bytes:
        at_hand = on_disk(set, other)
        return (at_hand if at_hand and _is_intact(at_hand) else fetch(set, other)).read_bytes()

    download(known, entry, read, done=lambda: _is_intact(afresh()))
    return afresh()


def published(set: str, file: str) -> DataFile:
    """A file of a published set. While `BIASDIFF_DATA` is set, a missing file is an error and not a download."""
    copy, folder, address = on_disk(set, file), data_folder(), data_set(set).entry(file).address
    if folder and copy and copy.path.is_relative_to(folder / set):
        return copy
    if copy and (_is_intact(copy) or not address):
        return copy
    if folder and address:
        raise InputError(
            f"BIASDIFF_DATA is {folder}, which has no {set}/{file}. Put the file there, or download it with: "
            f"biasdiff data get {set}/{file}"
        )
    return fetch(set, file)


def available(set: str, file: str) -> bool:
    """Whether `published` has the file or would download it."""
    entry = data_set(set).files.get(file)
    return entry is not None and bool(on_disk(set, file) or (entry.address and not data_folder()))


def locate(set: str, file: str, folder: Path | None) -> DataFile:
    """The file from the user's folder if there is one, and otherwise the published one.

    The folder may be the set's, the one above it, or the one that holds the file. A path to the file itself is taken
    only under its published name, or one file could answer for each of several that a benchmark reads.
    """
    if folder is None:
        return published(set, file)
    folder, base = Path(folder).expanduser(), Path(file).name
    if not folder.exists():
        raise InputError(f"There is no file or folder {folder}. Check the path.")
    path = _under(folder, file) or _under(folder / set, file) or _under(folder, base)
    if not path and _under(folder.parent, base) == folder:
        path = folder
    if not path:
        problem = f"has no {file}" if folder.is_dir() else f"is not a folder, and {file} is needed"
        raise InputError(
            f"{folder} {problem}. Give a folder that holds the files of {set} under their published names."
        )
    return DataFile(file, path, as_user)
