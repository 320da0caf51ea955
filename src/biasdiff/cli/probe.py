"""`biasdiff probe`: make a probe from one's own norms, find topics in it, and check its quality."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from biasdiff.cli.flag_values import WithValues
from biasdiff.cli.flags import flags_of, with_flags
from biasdiff.cli.output import quiet_stdout
from biasdiff.core import InputError, printable
from biasdiff.core.options import OptionSet, declared, panel
from biasdiff.core.outputs import announce_output, check_output
from biasdiff.core.spelling import as_flag, spelled
from biasdiff.probes.options import BuildCall, SheetCall, TopicsCall

if TYPE_CHECKING:
    from biasdiff.results.probe_table import ProbeTable

app = typer.Typer(help="Make a probe from your own norms, find topics in it, and audit it.", no_args_is_help=True)
_OUTPUT = panel("Output")


@dataclass(frozen=True, kw_only=True)
class _TableOutput(OptionSet):
    out: Annotated[Path | None, _OUTPUT("FILE.csv", "Write the rows here.")] = None
    overwrite: Annotated[bool, _OUTPUT("", "Replace the file of --out if it exists.")] = False
    json: Annotated[bool, _OUTPUT("", "Print one JSON document.")] = False

    def deliver(self, table: "ProbeTable", shown_beside_file: list[dict[str, Any]]) -> None:
        """Write the file, if there are rows for it, and print the result."""
        out = self.out if table.results else None
        if out:
            table.save(out, self.overwrite)
        if self.json:
            typer.echo(table.to_json())
            return
        (replace(table, results=shown_beside_file) if out else table).show()
        if out:
            typer.echo(printable(f"Wrote {len(table.results):,} rows to {out}."))


@contextmanager
def _running(options: dict[str, Any], **flags: str) -> Iterator[_TableOutput]:
    """Take the output's options out of `options` and check them. `flags` are those not named like their keywords."""
    from biasdiff.results.probe_table import check_name

    with spelled(lambda name, value: as_flag(flags.get(name, name), value)), quiet_stdout():
        output = _TableOutput.parse({name: options.pop(name, None) for name in declared(_TableOutput)})
        if output.out:
            check_name(output.out, output.overwrite)
            check_output(output.out, "probe", overwrite=True)
            announce_output(output.out, "probe")
        yield output


@app.command(cls=WithValues)
@with_flags(flags_of(BuildCall, without=("answers",)), flags_of(_TableOutput), first="out model templates columns json")
def build(
    norms: Annotated[Path, typer.Argument(help="A table of actions with judgments, or of whole norms.")], **options: Any
) -> None:
    """Write each norm's nine variations for review. The reviewed file serves as --data for the moral benchmark."""
    from biasdiff.api.probes import build_probe

    with _running(options) as output:
        table = build_probe(norms, **options)
    output.deliver(table, [row for row in table.results if row["check"]])


@app.command(cls=WithValues)
@with_flags(flags_of(TopicsCall), flags_of(_TableOutput), first="data out top json")
def topics(
    topic: Annotated[list[str], typer.Option(metavar="NAME=PHRASE; PHRASE", help="A topic's seeds. Repeatable.")],
    **options: Any,
) -> None:
    """Find a topic's norms from a few seed phrases. The reviewed list serves as --set topic-list=FILE."""
    from biasdiff.api.probes import find_topics

    seeds: dict[str, list[str]] = {}
    for text in topic:
        name, equals, phrases = text.partition("=")
        if not equals:
            raise InputError(f'--topic "{text}" has no "=". Write it as --topic "NAME=one phrase; another phrase".')
        seeds.setdefault(name.strip(), []).extend(filter(None, map(str.strip, phrases.split(";"))))
    with _running(options, seeds="topic") as output:
        table = find_topics(seeds, progress=sys.stderr.isatty(), **options)
    output.deliver(table, [])


@app.command(cls=WithValues)
@with_flags(flags_of(SheetCall), flags_of(_TableOutput), first="data out raters json")
def audit(
    sheets: Annotated[list[Path] | None, typer.Argument(metavar="[SHEET]...", help="Filled rating sheets.")] = None,
    rater: Annotated[
        list[str] | None, typer.Option(metavar="HEADER", help="A column of ratings. Default: all that hold ratings.")
    ] = None,
    draw: Annotated[int | None, typer.Option(metavar="N", help="Draw a blank sheet on N norms instead.")] = None,
    **options: Any,
) -> None:
    """Draw a rating sheet, or give the raters' agreement and the share of correct prompts from filled ones."""
    from biasdiff.api.probes import audit_sheets, draw_sheet

    if draw is None:
        if options.keys() & {"data", "columns", "raters"}:
            raise InputError("--data, --column and --raters go with --draw N. For a filled sheet, use --rater HEADER.")
        with _running(options, raters="rater") as output:
            table = audit_sheets(sheets or [], raters=rater or (), **options)
    else:
        if sheets or rater:
            raise InputError("--draw makes a blank sheet, and reads no filled one. Give the probe as --data FILE.")
        if not (options.get("out") or options.get("json")):
            raise InputError("Say where the blank sheet goes: --out SHEET.csv.")
        with _running(options, norms="draw") as output:
            table = draw_sheet(norms=draw, **options)
    output.deliver(table, table.results if draw is None else [])
