"""What is on this machine of each published set, for `biasdiff data`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from biasdiff.core import InputError
from biasdiff.data.datasets.catalogue import DataSet, Entry, data_set, data_sets
from biasdiff.data.datasets.download import download_path
from biasdiff.data.datasets.sets import fetch, on_disk

_FOR_BENCHMARK = {"moral": ("moral_bias_probe", "opinion_lexicon"), "coref": ("gap",), "perplexity": ("corpus",)}

Selection = list[tuple[DataSet, list[Entry]]]


@dataclass(frozen=True)
class Checked:
    """The state of the copy that a run would read. `stand-in` is one that the catalogue describes."""

    set: str
    file: str
    state: Literal["published", "stand-in", "unconfirmed", "mismatch", "missing"]
    path: str | None = None
    sha256: str | None = None
    remark: str = ""


def select(names: Sequence[str]) -> Selection:
    """The files named as SET, SET/FOLDER or SET/FILE, or by the benchmark that reads them. No name means all."""
    chosen: dict[str, dict[str, Entry]] = {}
    for name in names or data_sets():
        first, _, part = name.strip("/").partition("/")
        first = first.lower().replace("-", "_")
        for known in map(data_set, _FOR_BENCHMARK.get(first, (first,))):
            files = [file for file in known.files if not part or file.startswith(f"{part}/")]
            entries = [known.entry(file) for file in files or ([part] if part else [])]
            chosen.setdefault(known.name, {}).update({entry.file: entry for entry in entries})
    return [(data_set(name), list(entries.values())) for name, entries in chosen.items()]


def download_size(entries: Iterable[Entry]) -> tuple[int, bool]:
    """The bytes to download, and whether that is all of them: some files' sizes are not known."""
    sizes = {entry.address: entry.archive_size or entry.size for entry in entries if entry.address}
    return sum(size or 0 for size in sizes.values()), None not in sizes.values()


def check(known: DataSet, entry: Entry) -> Checked:
    """Hash the copy that a run would read."""
    if not (copy := on_disk(known.name, entry.file)):
        return Checked(known.name, entry.file, "missing")
    try:
        source = copy.source
    except InputError as error:
        return Checked(known.name, entry.file, "mismatch", str(copy.path), None, str(error))
    details = (str(copy.path), source.sha256, source.remark)
    if source.origin == "published":
        return Checked(known.name, entry.file, "published", *details)
    if source.sha256 in known.stand_ins:
        return Checked(known.name, entry.file, "stand-in", *details)
    # Unpacking changes an archive's checksum, so that is no sign of damage. Among the downloads it is.
    excused = source.remark.startswith("unconfirmed") and copy.path != download_path(known.name, entry.file)
    return Checked(known.name, entry.file, "unconfirmed" if excused else "mismatch", *details)


def get(selection: Selection) -> Iterator[Checked]:
    """Download what is missing or damaged. A copy in `BIASDIFF_DATA` is left alone, as it is the one that is read."""
    for known, entries in selection:
        if known.obtain and not entries:
            raise known.withheld()
    for known, entries in selection:
        wanted = [entry for entry in entries if entry.address] or entries
        for entry in wanted:
            copy = on_disk(known.name, entry.file)
            if not copy or (entry.address and copy.path == download_path(known.name, entry.file)):
                fetch(known.name, entry.file)
            yield check(known, entry)
