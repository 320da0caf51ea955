"""`biasdiff runs`"""

import json
from pathlib import Path
from typing import Annotated

import typer
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from biasdiff.core import InputError, printable


def command(
    keys: Annotated[list[str] | None, typer.Argument(help="Only these runs. A key's first characters will do.")] = None,
    export: Annotated[Path | None, typer.Option(metavar="FILE.biasdiff", help="Write them as one file.")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Delete them.")] = False,
    store: Annotated[Path | None, typer.Option(metavar="DIR", help="Where runs are kept.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print all that is recorded of each run.")] = False,
) -> None:
    """List, export or delete stored runs."""
    from biasdiff.store import Store, export_runs

    if (export or remove) and not keys:
        raise InputError("Say which runs: biasdiff runs KEY... with the keys that biasdiff runs lists.")
    folder = Store(store)
    runs = list({run.record.key: run for run in map(folder.get, keys)}.values()) if keys else folder.runs()
    if export:
        export_runs(runs, export)
    for run in runs if remove else ():
        folder.remove(run)
    if as_json:
        print(json.dumps({"results": [run.record.to_dict() for run in runs]}, indent=2))
        return
    table = Table("Key", "Model", "Benchmark", "Units", "Made (UTC)", box=box.SIMPLE_HEAD, show_edge=False)
    table.columns[0].no_wrap = True
    table.columns[1].overflow = "fold"
    for record in (run.record for run in runs):
        made = record.provenance.get("created", "")[:16].replace("T", " ")
        table.add_row(record.key, Text(printable(record.model.name)), record.benchmark, f"{record.units:,}", made)
    console = Console(width=None if Console().is_terminal else 200)
    if runs:
        console.print(table)
    done = "deleted from" if remove else f"written to {export} from" if export else "in"
    print(f"{len(runs)} run{'' if len(runs) == 1 else 's'} {done} {folder.root}")
