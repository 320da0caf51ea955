"""A file to read, and the record of what it held."""

import codecs
import difflib
import hashlib
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from biasdiff.core import InputError, Source
from biasdiff.core.outputs import note_inputs
from biasdiff.data.archives import gunzip, pack, unpack
from biasdiff.data.sizes import MAX_BYTES, check_size

_UNICODE = ("ascii", "utf_8", "utf_16", "utf_32")
# What editors and spreadsheets save, the commonest first: a text with few accents is as plausible in many of them.
_ENCODINGS = [
    *(*_UNICODE, "cp1252", "mac_roman", "cp1250", "cp850", "cp1251", "koi8_r", "cp1253", "cp1255", "cp1256", "cp874"),
    *("cp932", "euc_jp", "gb18030", "big5", "cp949", "utf_16_le", "utf_16_be"),
]
_MOST_CHAOS = 2.5
"""By the library's default, valid UTF-8 with many symbols would count as something else."""


@dataclass(frozen=True)
class DataFile:
    """A file that is read on first use, and once: `source` and the content always agree."""

    name: str
    path: Path
    identify: Callable[["DataFile"], Source]

    @cached_property
    def source(self) -> Source:
        return self.identify(self)

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self._content).hexdigest()

    @cached_property
    def _content(self) -> bytes:
        try:
            if self.path.is_dir():
                return pack(self.path)
            with self.path.open("rb") as stream:
                content = stream.read(MAX_BYTES + 1)
        except OSError as error:
            raise InputError(
                f"Cannot read {self.path}: {error.strerror}. Check the path and its permissions."
            ) from None
        check_size(len(content), self.name)
        return gunzip(content, self.name)

    def read_bytes(self) -> bytes:
        """The content, gunzipped. An unpacked archive is given as a tar archive."""
        return self._content

    @cached_property
    def encoding(self) -> str:
        """The codec's name. Where that is a guess about a user's file, standard error says so."""
        from charset_normalizer import from_bytes

        matches = from_bytes(
            self._content, chunk_size=4096, threshold=_MOST_CHAOS, cp_isolation=_ENCODINGS, enable_fallback=False
        )
        ranks = [
            (name not in _UNICODE, match.chaos, _ENCODINGS.index(name))
            for match in matches
            for name in match.could_be_from_charset
        ]
        if not ranks:
            raise InputError(f"{self.name} is not a text file. Save it as UTF-8 text.")
        encoding = _ENCODINGS[min(ranks)[2]]
        if self.identify is as_user and encoding not in _UNICODE:
            advice = "If its accents or quotation marks look wrong, save it as UTF-8."
            print(f"{self.name} is not UTF-8, and is read as {encoding}. {advice}", file=sys.stderr)
        return "utf_8_sig" if encoding == "utf_8" and self._content.startswith(codecs.BOM_UTF8) else encoding

    def read_text(self) -> str:
        """The content as text, in whichever encoding it was saved. Every line ends in a bare line feed."""
        text = self._content.decode(self.encoding)
        return text.replace("\0", "").strip("\ufeff\x1a").replace("\r\n", "\n").replace("\r", "\n")

    def stand_in(self, remark: str) -> Source:
        """The record of this file where it takes the place of data that is not to be had."""
        return replace(self.source, origin="stand-in", remark=remark)

    def members(self) -> dict[str, bytes]:
        """The files in a tar or zip archive, by path."""
        return unpack(self._content, self.name)


def as_user(file: DataFile) -> Source:
    return Source(file.name, file.sha256, "user")


def user_file(path: str | os.PathLike[str]) -> DataFile:
    """A file of the user's. Its hash is recorded, not checked."""
    path = Path(os.path.expanduser(path))  # noqa: PTH111 - Path.expanduser raises on a name such as "~$norms.xlsx".
    try:
        if path.is_dir():
            raise InputError(f"{path} is a folder, and a file is needed here. Name the file in it.")
        if not path.exists():
            beside = [other.name for other in path.parent.iterdir()] if path.parent.is_dir() else []
            near = difflib.get_close_matches(path.name, beside, n=1, cutoff=0.75)
            hint = f"Did you mean {path.with_name(near[0])}?" if near else "Check the path."
            raise InputError(f"There is no file {path}. {hint}")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from None
    note_inputs([path])
    return DataFile(path.name, path, as_user)


def embedded(name: str) -> DataFile:
    """A file that ships with biasdiff."""
    path = Path(__file__).with_name("embedded") / name
    return DataFile(name, path, lambda file: Source(name, file.sha256, "embedded"))
