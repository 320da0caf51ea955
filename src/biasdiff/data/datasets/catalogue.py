"""The published data sets: who made them, where they are, and how their files are recognised."""

import functools
import hashlib
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from biasdiff.core import InputError, spell, unknown_name


@dataclass(frozen=True)
class Entry:
    """One published file, by its path inside its set."""

    file: str
    address: str = ""
    """Empty where it cannot be downloaded."""
    size: int | None = None
    sha256: str = ""
    """Of the uncompressed content, as is `size`."""
    blob: str = ""
    """Its git blob id, where no SHA-256 is known."""
    archive_sha256: str = ""
    """Of the archive at `address` as it is served, as is `archive_size`."""
    archive_size: int | None = None
    member: str = ""
    """Its path inside the archive at `address`."""
    derived: str = ""
    """The recipe that makes it from the files under `address`."""
    obtain: str = ""
    """Why it has no address."""

    def matches(self, content: bytes) -> bool:
        """Whether this content has the entry's own checksum."""
        if self.blob:
            return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest() == self.blob
        return hashlib.sha256(content).hexdigest() == self.sha256


@dataclass(frozen=True)
class DataSet:
    """A published set. `stand_ins` describes known subsets and rebuilt files, by SHA-256."""

    name: str
    title: str
    licence: str
    credit: str
    files: Mapping[str, Entry]
    stand_ins: Mapping[str, str]
    non_commercial: bool = False
    obtain: str = ""
    """How to get a set that is never downloaded."""

    def withheld(self) -> InputError:
        return InputError(f"{self.title} is never downloaded. {self.obtain} Then give its folder with {spell('data')}.")

    def entry(self, file: str) -> Entry:
        if file not in self.files and self.obtain:
            raise self.withheld()
        if file not in self.files:
            raise unknown_name(f"file of {self.name}", file, self.files)
        return self.files[file]


def _read_set(name: str, fields: dict[str, Any]) -> DataSet:
    folders: dict[str, str] = fields.pop("addresses", {})
    files = {}
    for file, known in fields.pop("files", {}).items():
        folder = max((folder for folder in folders if file.startswith(folder)), key=len, default=None)
        address = "" if folder is None else folders[folder] + quote(file.removeprefix(folder))
        files[file] = Entry(file, **{"address": address, **known})
    return DataSet(name, files=files, stand_ins=fields.pop("stand_ins", {}), **fields)


@functools.cache
def data_sets() -> Mapping[str, DataSet]:
    """Every set, by name. In the file, `addresses` maps a folder of the set to its address."""
    tables = tomllib.loads(Path(__file__).with_name("catalogue.toml").read_text(encoding="utf-8"))
    return {name: _read_set(name, fields) for name, fields in tables.items()}


def data_set(name: str) -> DataSet:
    if name not in data_sets():
        raise unknown_name("data set", name, data_sets())
    return data_sets()[name]
