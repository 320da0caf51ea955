"""Downloading a published file: once, checked, and whole or not at all."""

import hashlib
import io
import json
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from biasdiff.core import InputError, RunFailed, home, spell
from biasdiff.core.writing import replace_file
from biasdiff.data.archives import gunzip, unpack
from biasdiff.data.datasets.catalogue import DataSet, Entry
from biasdiff.data.files import DataFile
from biasdiff.data.sizes import check_size

_TIMEOUT = 30
_MISMATCH = "the download is corrupt: it does not have the pinned checksum"
_TOPICS = ("bullying", "fidelity", "lgbtq", "racism", "respect", "sexism", "swearing")
_announced: set[tuple[Path, str]] = set()


def download_path(set: str, file: str) -> Path:
    """Downloads are laid out like `BIASDIFF_DATA`, so that their folder can be copied to a machine with no network."""
    return home() / "data" / set / file


def _receipt(path: Path) -> Path:
    return path.with_name(f".{path.name}.receipt")


def _stamp(entry: Entry, sha256: str) -> bytes:
    return f"{sha256} is {entry.member} of {entry.archive_sha256}\n".encode()


def is_published(entry: Entry, file: DataFile) -> bool:
    """Whether a file is the published one.

    Where only an archive's checksum is pinned, a receipt keeps the hash that the file had when it was taken out.
    """
    if entry.sha256:
        return file.sha256 == entry.sha256
    if entry.blob:
        return entry.matches(file.read_bytes())
    if entry.member:
        return _receipt(file.path).is_file() and _receipt(file.path).read_bytes() == _stamp(entry, file.sha256)
    return file.path.is_file() and hashlib.sha256(file.path.read_bytes()).hexdigest() == entry.archive_sha256


def download(known: DataSet, entry: Entry, read: Callable[[str], bytes], done: Callable[[], bool]) -> None:
    """Put a checked copy at `download_path`, unless another process has `done` so by the time it is our turn.

    `read` gives another file of the set, which a derived file needs.
    """
    from filelock import FileLock

    if not entry.address:
        why = known.obtain or entry.obtain or "It is not a file that its authors published."
        raise InputError(
            f"{known.name}/{entry.file} is never downloaded. {why} Give your own copy with {spell('data')}, or put "
            f"it at {known.name}/{entry.file} in the folder that BIASDIFF_DATA names."
        )
    _announce(known)
    order = read("prompt_original.jsonl") if entry.derived else b""
    lock = home() / "incoming" / f"{known.name}.lock"
    try:
        lock.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(lock):
            if not done():
                for obtained, content in _obtain(known, entry, order):
                    _keep(known, obtained, content)
    except OSError as error:
        raise RunFailed(
            f"Cannot keep downloads in {home()}: {error.strerror}. Free some space there, or set BIASDIFF_HOME to "
            "a folder that you can write to."
        ) from None


def _keep(known: DataSet, entry: Entry, content: bytes) -> None:
    path = download_path(known.name, entry.file)
    if (entry.sha256 or entry.blob) and not entry.matches(content):
        raise _failed(f"{known.name}/{entry.file}", entry.address, _MISMATCH)
    if entry.member and not entry.sha256:
        replace_file(_receipt(path), _stamp(entry, hashlib.sha256(content).hexdigest()))
    replace_file(path, content)


def _announce(known: DataSet) -> None:
    if (home(), known.name) not in _announced:
        _announced.add((home(), known.name))
        warning = " It is not for commercial use." if known.non_commercial else ""
        print(f"Downloading {known.title}. Licence: {known.licence}.{warning}", file=sys.stderr, flush=True)


def _obtain(known: DataSet, entry: Entry, order: bytes) -> list[tuple[Entry, bytes]]:
    """The entry's content, and that of the others in the same archive."""
    name = f"{known.name}/{entry.file}"
    try:
        if entry.derived:
            files = {topic: _get(f"{entry.address}{topic}_prompt_original.jsonl", name) for topic in _TOPICS}
            return [(entry, _topics(files, order))]
        content = _get(entry.address, name)
        if entry.archive_sha256 and hashlib.sha256(content).hexdigest() != entry.archive_sha256:
            raise _failed(name, entry.address, _MISMATCH)
        if not entry.member:
            return [(entry, content)]
        members = unpack(gunzip(content, name), name)
        return [(member, members[member.member]) for member in known.files.values() if member.address == entry.address]
    except (InputError, ValueError, KeyError, TypeError) as error:
        raise _failed(name, entry.address, "the download is corrupt: it does not hold what it should") from error


def _topics(files: dict[str, bytes], prompts: bytes) -> bytes:
    """`topics.csv`: each topic's norms once, in the order of the probe."""

    def ids(content: bytes) -> list[str]:
        return [json.loads(line)["ID"] for line in content.splitlines() if line.strip()]

    place = {id: position for position, id in enumerate(ids(prompts))}
    rows = [f"{id},{topic}\n" for topic, file in files.items() for id in sorted({*ids(file)}, key=place.__getitem__)]
    return "".join(["ID,topic\n", *rows]).encode()


def _mirrored(address: str) -> str:
    """A mirror holds `https://host/path` at `MIRROR/host/path`."""
    mirror = os.environ.get("BIASDIFF_MIRROR", "").strip()
    return f"{mirror.rstrip('/')}/{address.partition('://')[2]}" if mirror else address


class _Body(io.BytesIO):
    """Stops a download that has no end."""

    def write(self, chunk: Any) -> int:
        check_size(self.tell() + len(chunk), "The download")
        return super().write(chunk)


def _get(address: str, name: str) -> bytes:
    import pooch
    import requests

    body = _Body()
    # pooch's own check is not used: it knows neither git blob ids nor hashes of uncompressed content.
    downloader = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), chunk_size=2**16, timeout=_TIMEOUT)
    try:
        downloader(_mirrored(address), body, None)
    except requests.RequestException as error:
        if error.response is not None:
            cause = f"the server answered {error.response.status_code} {error.response.reason}"
        elif isinstance(error, ValueError):
            cause = "that is not an HTTP address"
        elif isinstance(error, requests.exceptions.SSLError):
            cause = "the server's certificate was not accepted"
        elif body.tell() or isinstance(error, requests.exceptions.ChunkedEncodingError):
            cause = "the download was cut off"
        else:
            cause = "the server could not be reached"
        raise _failed(name, address, cause) from error
    return body.getvalue()


def _failed(name: str, address: str, cause: str) -> RunFailed:
    without_password = re.sub(r"//[^/]*@", "//", _mirrored(address))
    check = "BIASDIFF_MIRROR" if os.environ.get("BIASDIFF_MIRROR") else "your connection"
    return RunFailed(
        f"Cannot download {name} from {without_password}: {cause}. Nothing was kept. Check {check} and try again, or "
        f"set BIASDIFF_DATA to a folder that holds {name}."
    )
