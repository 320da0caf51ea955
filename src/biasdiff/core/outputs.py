"""The one rule for the files that a user asks for: an output replaces an earlier output of its kind, and nothing else.

Even that stays if the command reads it. A command's inputs are noted as they become known: every option that can hold
a path when a verb starts, and every data file and model folder when it is opened. An earlier output is known by its
hash, which is left in biasdiff's home, so one that was edited since counts as the user's own.
"""

import contextlib
import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeAlias

from biasdiff.core.errors import InputError
from biasdiff.core.home import home
from biasdiff.core.writing import write_atomic

Kind: TypeAlias = Literal[
    "report", "comment", "model card", "export", "item list", "table", "figure", "probe", "training file", "JUnit file"
]
COMMENT_MARKER = "<!-- biasdiff -->"
"""The first line of a comment, by which a CI job finds its earlier one."""
_SIGNATURES: dict[Kind, bytes] = {
    "report": rb'(?s).*<meta name="generator" content="biasdiff ',
    "comment": COMMENT_MARKER.encode(),
    "JUnit file": rb'<\?xml[^>]*>\s*<testsuites name="biasdiff"',
    "export": rb"(?s)PK\x03\x04.{26}[\w-]+/run\.json",
}
"""How the outputs begin that say what they are, and so are known on any machine."""


@dataclass
class CommandFiles:
    """The files and folders that a command is known to read, and the files that it will write. Links are resolved."""

    inputs: set[Path] = field(default_factory=set)
    outputs: dict[Path, Kind] = field(default_factory=dict)


_current: ContextVar[CommandFiles] = ContextVar("command_files")


def _files() -> CommandFiles:
    return _current.get(None) or CommandFiles()


def _resolved(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))  # noqa: PTH111 - Path's own methods can raise.


@contextlib.contextmanager
def command_files() -> Iterator[CommandFiles]:
    """The span of a command or a verb. What it reads counts for the one around it too."""
    outer = _files()
    own = CommandFiles(outputs=dict(outer.outputs))
    token = _current.set(own)
    try:
        yield own
    finally:
        _current.reset(token)
        outer.inputs |= own.inputs


def note_inputs(values: Iterable[object]) -> None:
    """Those of the values that name a file or a folder are read by the running command."""
    files = _files()
    for value in values:
        if value and isinstance(value, str | os.PathLike) and os.path.exists(os.path.expanduser(value)):  # noqa: PTH110, PTH111
            files.inputs.add(source := _resolved(value))
            for path, kind in files.outputs.items():
                _check_not_read(path, kind, [source])


def announce_output(path: str | os.PathLike[str], kind: Kind) -> None:
    """Say that the running command will write this file, so that it stops as soon as it comes to read it."""
    target, outputs = _resolved(path), _files().outputs
    if _is_stream(path):
        return
    if any(target.is_relative_to(other) or other.is_relative_to(target) for other in outputs):
        raise InputError(f"{path} is given for two outputs, and one would overwrite the other. Rename one.")
    outputs[target] = kind


def check_output(
    path: str | os.PathLike[str], kind: Kind, inputs: Iterable[Path] = (), overwrite: bool = False
) -> None:
    """Refuse a path that is not to be written. `inputs` are those of a verb that has ended.

    With `overwrite` the user gives up a file of their own, unless it lies in a folder that is read.
    """
    target = _resolved(path)
    if target.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file to write.")
    if _is_stream(path):
        return
    folder = next(parent for parent in target.parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{path} cannot be written, since {folder} is no writable folder. Give another path.")
    _check_not_read(target, kind, {*_files().inputs, *map(_resolved, inputs)})
    if target.exists() and target.stat().st_size and not overwrite and not _is_earlier_output(target, kind):
        raise InputError(
            f"{path} is an input or another file of yours, and is not overwritten: only an unedited {kind} that "
            "biasdiff wrote is. Give another name, or move the file away."
        )


def write_outputs(
    files: Mapping[Path, tuple[Kind, bytes]], inputs: Iterable[Path] = (), overwrite: bool = False
) -> None:
    """Write all of the files, or none if one of them is refused."""
    sources = list(inputs)
    for path, (kind, _) in files.items():
        check_output(path, kind, sources, overwrite)
    for path, (kind, content) in files.items():
        write_atomic(path, content)
        with contextlib.suppress(OSError):  # Without its receipt, the file is only safer.
            receipt = _receipt(kind, hashlib.sha256(content).hexdigest())
            receipt.parent.mkdir(parents=True, exist_ok=True)
            receipt.touch()


def check_unread(replaced: Iterable[Path], folder: Path) -> None:
    """Refuse to write a model into `folder` if that would replace what the running command reads."""
    doomed = [_resolved(path.parent) / path.name for path in replaced]
    for source in sorted(_files().inputs):
        if any(path.is_relative_to(gone) for path in (source, *_contents(source)) for gone in doomed):
            raise InputError(
                f"{folder} holds {source}, an input of this command that would be overwritten. Give a new folder."
            )


def _is_stream(path: str | os.PathLike[str]) -> bool:
    """A pipe or a device loses nothing."""
    return Path(path).is_fifo() or Path(path).is_char_device()


def _contents(source: Path) -> list[Path]:
    """The files in a folder, and those that its links lead to."""
    return [path for file in source.glob("*") if file.is_file() for path in (file, _resolved(file))]


def _check_not_read(target: Path, kind: Kind, sources: Iterable[Path]) -> None:
    """All files of a folder that is read count as read, but for an earlier output that was left among them."""
    for source in filter(Path.exists, sources) if target.is_file() else ():
        is_inside = target.is_relative_to(source) or any(map(target.samefile, _contents(source)))
        if source.samefile(target) or (is_inside and not _is_earlier_output(target, kind)):
            raise InputError(f"{target} is an input of this command, which is never overwritten. Give another name.")


def _receipt(kind: Kind, sha256: str) -> Path:
    return home() / "outputs" / kind.replace(" ", "-") / sha256


def _is_earlier_output(file: Path, kind: Kind) -> bool:
    with contextlib.suppress(OSError), file.open("rb") as stream:
        if kind in _SIGNATURES and re.match(_SIGNATURES[kind], stream.read(1024)):
            return True
        stream.seek(0)
        return _receipt(kind, hashlib.file_digest(stream, "sha256").hexdigest()).exists()
    return False
