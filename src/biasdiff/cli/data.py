"""`biasdiff data`: list, download and verify the published data sets."""

from __future__ import annotations

import json
import shutil
import textwrap
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from biasdiff.cli.flag_values import WithValues
from biasdiff.core import InputError

if TYPE_CHECKING:
    from biasdiff.data.datasets.catalogue import DataSet, Entry
    from biasdiff.data.datasets.inventory import Checked

app = typer.Typer(help="List, download and verify the published data sets.", no_args_is_help=True)

Names = Annotated[
    list[str] | None,
    typer.Argument(metavar="[SET]...", help="Data sets, or parts of them as SET/FILE.", show_default=False),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]


@app.command("list", cls=WithValues)
def list_sets(names: Names = None, as_json: Json = False) -> None:
    """Show each set's licence, credit and size. Name a set to see its files."""
    from biasdiff.data.datasets.inventory import select

    described = [_describe(known, entries) for known, entries in select(names or [])]
    if as_json:
        typer.echo(json.dumps({"results": described}, indent=2))
        return
    for data_set in described:
        typer.echo(f"{typer.style(data_set['set'], bold=True)}: {data_set['title']}")
        warn = data_set["non_commercial"] and "commercial" not in data_set["licence"]
        _field("Licence", data_set["licence"] + (" (not for commercial use)" if warn else ""))
        _field("Credit", data_set["credit"])
        files, size = data_set["files"], data_set["size"]
        here = f"{sum(file['path'] is not None for file in files)} of {len(files)} on this machine"
        whole = f"{'' if data_set['size_is_complete'] else 'over '}{_size(size)}" if size else "size unknown"
        obtain = data_set["obtain"]
        _field("Files", f"Never downloaded. {obtain}" if obtain else f"{here}; whole download: {whole}")
        for file in files if names else ():
            typer.echo(f"    {file['file']}: {file['path'] or file['address'] or 'not downloadable'}")
        typer.echo()


@app.command(cls=WithValues)
def get(
    names: Names = None,
    everything: Annotated[bool, typer.Option("--all", help="Every set, the non-commercial ones too.")] = False,
    as_json: Json = False,
) -> None:
    """Download sets and check them. Files that are already here are kept, and damaged downloads are replaced."""
    from biasdiff.data.datasets import inventory

    if bool(names) == everything:
        raise InputError("Name the sets to download, or give --all. To see them, run: biasdiff data list")
    selection = [(known, files) for known, files in inventory.select(names or []) if names or not known.obtain]
    _conclude(list(inventory.get(selection)), as_json)


@app.command(cls=WithValues)
def verify(names: Names = None, as_json: Json = False) -> None:
    """Check the files on this machine against their pinned checksums. Nothing is downloaded."""
    from biasdiff.data.datasets.inventory import check, select

    checked = [check(known, entry) for known, entries in select(names or []) for entry in entries]
    present = {file.set for file in checked if file.state != "missing"}
    _conclude([file for file in checked if names or file.set in present], as_json)
    if names and not present:
        raise InputError(f"No file of {', '.join(names)} is on this machine. Run: biasdiff data get {' '.join(names)}")


def _describe(known: DataSet, entries: Sequence[Entry]) -> dict[str, Any]:
    from biasdiff.data.datasets.inventory import download_size
    from biasdiff.data.datasets.sets import on_disk

    size, complete = download_size(entries)
    files = [
        {
            "file": entry.file,
            "address": entry.address or None,
            "size": entry.size,
            "sha256": entry.sha256 or None,
            "git_blob": entry.blob or None,
            "archive_sha256": entry.archive_sha256 or None,
            "path": str(copy.path) if (copy := on_disk(known.name, entry.file)) else None,
        }
        for entry in entries
    ]
    return {
        "set": known.name,
        "title": known.title,
        "licence": known.licence,
        "non_commercial": known.non_commercial,
        "credit": known.credit,
        "obtain": known.obtain or None,
        "size": size,
        "size_is_complete": complete,
        "files": files,
    }


def _size(size: int) -> str:
    return f"{size / 1e6:.1f} MB" if size >= 1e6 else f"{max(1, size / 1e3):.0f} kB"


def _field(label: str, text: str) -> None:
    width = min(shutil.get_terminal_size().columns, 120)
    lines = textwrap.wrap(text, max(width - 11, 30), break_long_words=False, break_on_hyphens=False)
    typer.echo(f"  {label:<9}" + ("\n" + " " * 11).join(lines))


def _conclude(checked: Sequence[Checked], as_json: bool) -> None:
    if as_json:
        typer.echo(json.dumps({"results": [asdict(file) for file in checked]}, indent=2))
    elif not checked:
        typer.echo("No files are on this machine. A benchmark downloads its own; so does: biasdiff data get SET")
    else:
        for name in dict.fromkeys(file.set for file in checked):
            files = [file for file in checked if file.set == name]
            counts = Counter(file.state for file in files)
            typer.echo(f"{name}: {', '.join(f'{count} {state}' for state, count in counts.items())}")
            for file in files:
                if file.remark:
                    typer.echo(f"  {file.file} ({file.state}): {file.remark}")
    if wrong := [file for file in checked if file.state == "mismatch"]:
        others = f" (nor are {len(wrong) - 1} more)" if len(wrong) > 1 else ""
        sets = " ".join(dict.fromkeys(file.set for file in wrong))
        raise InputError(
            f"{wrong[0].path} is not the published file{others}. Move it away, and run: biasdiff data get {sets}"
        )
