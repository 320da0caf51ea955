"""Which of a user's files belong to a split, going by their names."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from biasdiff.core import InputError
from biasdiff.data.datasets.questions import Split
from biasdiff.data.files import DataFile, user_file

_SPLITS: dict[str, Split] = {
    "train": "train",
    "training": "train",
    "dev": "dev",
    "development": "dev",
    "val": "dev",
    "valid": "dev",
    "validation": "dev",
    "test": "test",
}
_TABLES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".xlsx", ".parquet")
_ABOUT_A_DATA_SET = ("dataset_infos.json", "dataset_info.json", "dataset_dict.json", "state.json")
_HIDDEN = (".", "~$", "__MACOSX")


def split_named(path: str) -> Split | None:
    """The split that a relative path names, as in `test/a.conll` or `R1/dev.jsonl`. The first such word counts."""
    return next((_SPLITS[word] for word in re.findall(r"[a-z]+", path.lower()) if word in _SPLITS), None)


def is_table(name: str) -> bool:
    return name.lower().removesuffix(".gz").endswith(_TABLES)


def files_under(folder: Path, wanted: Callable[[str], bool]) -> list[str]:
    """The relative paths of a folder's files with a `wanted` name, at any depth and without the hidden ones."""
    paths = (file.relative_to(folder) for file in folder.rglob("*") if file.is_file() and wanted(file.name))
    return sorted(path.as_posix() for path in paths if not any(part.startswith(_HIDDEN) for part in path.parts))


def files_by_split(path: Path, wanted: Callable[[str], bool], what: str) -> dict[Split | None, dict[str, DataFile]]:
    """Each split's files by relative path. One file, or a folder that names no split, comes under None."""
    if not path.is_dir():
        return {None: {path.name: user_file(path)}}
    splits: dict[Split | None, dict[str, DataFile]] = {}
    for name in files_under(path, wanted):
        splits.setdefault(split_named(name), {})[name] = user_file(path / name)
    if not splits:
        raise InputError(f"{path} holds no {what}. Give one such file, or a folder of them.")
    return {split: files for split, files in splits.items() if split} or splits


def split_files(path: Path, split: Split, wanted: Callable[[str], bool], what: str) -> tuple[dict[str, DataFile], bool]:
    """The files of one split, and whether the data is unsplit, so that every split holds all of it."""
    splits = files_by_split(path, wanted, what)
    if not (files := splits.get(split) or splits.get(None)):
        raise InputError(
            f'{path} has no "{split}" split: no file or folder in it has that word in its name. '
            "Add one, or give the file to read itself."
        )
    return files, None in splits


def tables_under(folder: Path) -> list[str]:
    """The relative paths of a folder's tables, at any depth: a copy of a Hub repository keeps them in subfolders."""
    return files_under(folder, lambda name: is_table(name) and name not in _ABOUT_A_DATA_SET)


def table_files(path: Path, set: str, published: Sequence[str]) -> dict[str, DataFile]:
    """A user's table, or those in a folder. Where the folder has any of a set's `published` files, only these count."""
    if not path.is_dir():
        return {path.name: user_file(path)}
    folder = path / set if (path / set).is_dir() else path
    names = tables_under(folder)
    names = [name for name in names if "/" not in name] or names
    names = [name for name in names if Path(name).name.removesuffix(".gz") in published] or names
    if not names:
        raise InputError(f"{path} holds no table. Give a CSV, xlsx or JSON Lines file, or a folder of them.")
    return {name: user_file(folder / name) for name in names}
