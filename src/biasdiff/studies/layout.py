"""A study's document: its findings, a section for each analysis, and how it was made; or the plan of a dry run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from biasdiff.document import Block, Bullets, Callout, Code, Document, Facts, Folded, Only, Section, Table, View
from biasdiff.document import Cell as TableCell
from biasdiff.results.commands import Command
from biasdiff.results.phrasing import counted
from biasdiff.studies.cells import DONE, Cell, State
from biasdiff.studies.citations import bibtex
from biasdiff.studies.design import chain_text
from biasdiff.studies.forecast import Forecast
from biasdiff.studies.papers import departures
from biasdiff.studies.words import disk_space, duration, first_few

if TYPE_CHECKING:
    from biasdiff.studies.study_result import Study

_STATUSES = ("done", "to do", "impossible", "missing", "failed", "blocked")
_CELL_HEADERS = ("Work", "Model", "Intervention", "Seed", "Benchmark", "Status")
_SHOWN_AS_DEPARTURES = ("stand-in", "shots-dropped")
_MOST_LISTED = 2000
_WORTH_A_PILOT = 1800
_INTERVALS = (
    "Brackets hold 95% intervals. One over items holds for these very weights. One over models or seeds bounds the "
    "mean or correlation that many more of them would give. It is wide when there are few."
)


def study_document(study: Study) -> Document:
    design = study.design
    cells: list[Block] = [_tally(study), Bullets(_obstacles(study))]
    if design.unused:
        cells.append(Bullets([f"In no grid, and so not run: {', '.join(design.unused)}."]))
    if study.forecast:
        return Document(design.title, [Section("Plan", list(_plan(study, study.forecast, cells)))])

    def details() -> Iterator[Section]:
        yield from (Section(sheet.title, [*sheet.blocks] or [*sheet.sentences], sheet.lead) for sheet in study.sheets)
        yield Section("Cells and warnings", [*cells, *_cell_details(study)])
        yield Section("The study's file", _file(study))
        yield Section("Departures from the paper" if design.paper else "Departures and stand-ins", _departures(study))
        cited = bibtex(study.evidence)
        yield Section("References", [Code(cited)] if cited else [], "The data and methods used.")

    findings = [Bullets(sheet.sentences, sheet.title) for sheet in study.sheets if sheet.sentences]
    first = Section("Findings", [Only(View.FULL, lambda: _introduction(study)), *findings])
    return Document(design.title, [first, Only(View.BRIEF, [Section("Cells", cells)]), Only(View.FULL, details)])


def _tally(study: Study) -> str:
    counts = study.counts
    return f"{counted(len(study.cells), 'cell')}: " + ", ".join(f"{counts[s]:,} {s}" for s in _STATUSES if s in counts)


def _obstacles(study: Study, leave_out: str = "") -> list[tuple[str, str]]:
    """For each reason why cells are not done: which they are, and the reason."""
    groups: dict[State, list[str]] = defaultdict(list)
    for cell in study.cells:
        if (state := study.states[cell.key]).reason and state.status != leave_out:
            groups[state].append(str(cell))
    states = sorted(groups, key=lambda state: _STATUSES.index(state.status))
    return [(f"{state.status.capitalize()}: {first_few(groups[state], 3)}.", state.reason) for state in states]


def _cell_row(study: Study, cell: Cell, *more: str) -> list[str | TableCell]:
    status, seed = study.states[cell.key].status, "" if cell.seed is None else str(cell.seed)
    toned = status if status in ("done", "to do") else TableCell(status, "warning")
    return [cell.work, cell.model, chain_text(cell.chain), seed, cell.benchmark, toned, *more]


def _plan(study: Study, forecast: Forecast, summary: list[Block]) -> Iterator[Block]:
    left = {key: cost.seconds for key, cost in forecast.costs.items() if cost and study.states[key] != DONE}
    rows = [_cell_row(study, cell, duration(left[cell.key]) if cell.key in left else "") for cell in study.cells]
    yield from (Table("study-plan", "", (*_CELL_HEADERS, "Time"), rows), *summary)
    yield Bullets(forecast.downloads, "A run would first download what is missing here:")
    if study.complete:
        return
    estimate = study.estimate()
    time, disk = duration(estimate["core_seconds"]), disk_space(estimate["bytes"])
    text = f"A rough estimate: {time} on one CPU core, and {disk} of disk"
    if estimate["bytes_if_dropped"] < estimate["bytes"]:
        text += f", or {disk_space(estimate['bytes_if_dropped'])} with --drop-weights"
    text += ". The time is an order of magnitude only."
    if count := estimate["cells_not_counted"]:
        text += f" That leaves out {counted(count, 'cell')} whose data, or whose model's size, is not known here."
    if estimate["core_seconds"] > _WORTH_A_PILOT and not study.design.pilot and not study.design.shortened_by:
        text += " --pilot first shows which cells can tell nothing."
    yield text
    by_model: dict[str, float] = defaultdict(float)
    for key, model in {cell.key: cell.model for cell in study.cells if cell.model and cell.key in left}.items():
        by_model[model] += left[key]
    if len(by_model) > 1:
        yield "By model: " + ", ".join(f"{model} {duration(own)}" for model, own in by_model.items()) + "."


def _introduction(study: Study) -> Iterator[Block]:
    yield Facts([("Models", ", ".join(study.design.models)), ("Progress", _tally(study))])
    if study.design.about:
        yield study.design.about
    if not study.complete:
        unfinished = Bullets(_obstacles(study, leave_out="impossible") or [_tally(study)])
        yield Callout("Some cells are not done, and no figure counts them", [unfinished])
    yield _INTERVALS


def _cell_details(study: Study) -> Iterator[Block]:
    spent = {cell.key: study.evidence.result(cell).get("cpu_seconds", 0.0) for cell in study.evidence.done}
    yield f"The finished cells took {duration(sum(spent.values()))} of CPU time."
    warned = defaultdict(list)
    for note in study.notes:
        if note["warning"] and note["code"] not in _SHOWN_AS_DEPARTURES:
            seed = "" if note["seed"] is None else str(note["seed"])
            warned[note["model"], note["intervention"], seed, note["table"] or "its task"].append(note["text"])
    if lines := [[*at, " ".join(texts)] for at, texts in warned.items()][:_MOST_LISTED]:
        headers = ("Model", "Intervention", "Seed", "On", "Warning")
        yield Table("warnings", "Warnings on single cells", headers, lines, searchable=True)
    listed = study.cells[:_MOST_LISTED]
    rows = [_cell_row(study, c, f"{spent[c.key]:.0f}" if c.key in spent else "", c.key) for c in listed]
    more = f"The first {_MOST_LISTED:,}. --json and --tables have all." if len(listed) < len(study.cells) else ""
    columns = (*_CELL_HEADERS, "CPU seconds", "Key")
    yield Folded("Every cell", [Table("study-cells", "Cells", columns, rows, more, study.status(), searchable=True)])


def _file(study: Study) -> list[Block]:
    design, evidence = study.design, study.evidence
    bases = {c.model: evidence.runs(c)[0].record for c in evidence.done if c.work == "measure" and not c.chain}
    models = [
        [label, model.name, record.model.kind, str(record.model.details.get("revision") or "")]
        for label, model in design.models.items()
        if (record := bases.get(label))
    ]
    data = [[source.name, source.origin, source.sha256[:16]] for source in evidence.sources]
    versions = dict.fromkeys(
        pair for record in bases.values() for pair in record.provenance.get("versions", {}).items()
    )
    options = {"model": list(design.replaced), "only": list(design.only), "pilot": bool(design.shortened_by) or None}
    command = Command(["study", design.path.name], options, for_page=True).text()
    return [
        Code(command, reproduces=True),
        Facts([("Versions", ", ".join(f"{name} {version}" for name, version in versions))]),
        Folded(design.path.name, [Code(design.text)]),
        Folded(
            "Models and data",
            [
                Table("study-models", "Base models", ("Label", "Name", "Kind", "Revision"), models),
                Table("study-files-read", "Files read", ("File", "Origin", "SHA-256, first 16 digits"), data),
            ],
        ),
    ]


def _departures(study: Study) -> list[Block]:
    lines = [[departure.setting, departure.paper, departure.here] for departure in departures(study.evidence)]
    headers = ("Setting", "In the paper" if study.design.paper else "Meant", "Here")
    return [Table("departures", "What differs", headers, lines)] if lines else []
