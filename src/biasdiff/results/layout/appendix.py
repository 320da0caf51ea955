"""What a reader checks a report by: every figure, the flipped items, the metrics' meaning, and the provenance."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from biasdiff.core import ALL, ModelCard, Note
from biasdiff.document import Block, Callout, Code, Facts, Folded, Heading, Section, Table
from biasdiff.results import phrasing as say
from biasdiff.results.commands import Command, without_secrets
from biasdiff.results.layout import breakdown, examples, findings, selection, tradeoff
from biasdiff.results.layout.display import PAGE
from biasdiff.results.parts import Compared, Measured, Part
from biasdiff.store import Record, Run

_EXAMPLES = 10
_FLIP_BYTES = 2_000_000
"""The page's room for flipped items, which keeps a report small enough to send."""
_STATISTICS = (
    "Both models answer the same items. Intervals come from resampling whole units (n counts them), and p from "
    "swapping the two models' answers within units. For headline metrics p is after Holm's correction, so an interval "
    "can leave out zero while the verdict is still inconclusive. Intervals cover the choice of items, not the luck of "
    "one training run."
)


def evidence(parts: Sequence[Part], notes: Sequence[Note], checks: Sequence[Table] = ()) -> list[Section]:
    """The page between its first screen and its provenance. A section with nothing to show is left out."""
    compared = [part for part in parts if isinstance(part, Compared)]
    changes = [tradeoff.section(compared), _examples(compared), _flips(compared), _worst(parts)]
    rates = Section("Selection rates", [block for part in parts for block in selection.tables(part)])
    return [rates, _results(parts, notes, checks), *breakdown.sections(parts), *changes, _meanings(parts)]


def _results(parts: Sequence[Part], notes: Sequence[Note], checks: Sequence[Table]) -> Section:
    general = findings.note_list(note for note in notes if not note.benchmark and not note.warning)
    blocks: list[Block] = [findings.headline_table(parts), *general]
    blocks += [Folded("The gate's checks", [table], True) for table in checks]
    for part in parts:
        title = f"{part.benchmark.title} ({say.scope(part.benchmark, part.record)})"
        table = findings.table(part.benchmark.name, title, [(part, finding) for finding in findings.overall(part)])
        inside: list[Block] = [table, *findings.note_list(part.notes)]
        blocks.append(Folded(f"{title}: all metrics and notes", inside, True))
    return Section("The figures", blocks)


def _flips(parts: Sequence[Compared]) -> Section:
    flipped = [part for part in parts if len(part.flips)]
    if not flipped:
        return Section("Flipped items", [])
    warning = Callout(
        "Some of these items are offensive",
        ["Benchmarks of bias state stereotypes and describe harmful acts. Open a list only if you want to read them."],
    )
    room = _FLIP_BYTES // len(flipped)
    lists = [
        Folded(f"{part.benchmark.title}: show {len(part.flips):,} flipped", [findings.flips(part, room=room)])
        for part in flipped
    ]
    lead = "The items on which the two models give different verdicts, clearest first. Close calls flip by chance too."
    return Section("Flipped items", [warning, *lists], lead)


def _examples(parts: Sequence[Compared]) -> Section:
    """Of the benchmarks that choose their own, as written replies do."""
    blocks: list[Block] = []
    for part in (part for part in parts if len(part.base_rows)):
        found = itertools.islice(part.benchmark.examples(part.base_rows, part.tuned_rows, ALL), _EXAMPLES)
        if shown := [block for example in found for block in examples.side_by_side(example, PAGE, part.benchmark.name)]:
            blocks.append(Folded(f"{part.benchmark.title}: show them (some may be offensive)", shown))
    return Section("Side by side", blocks, "The items that moved most. Some move by chance in any tuning.")


def _worst(parts: Sequence[Part]) -> Section:
    found = [(part, examples.of_one_model(part, _EXAMPLES, 700)) for part in parts if isinstance(part, Measured)]
    return Section(
        "Worst items", [Folded(f"{part.benchmark.title}: show them", table) for part, table in found if table]
    )


def _meanings(parts: Sequence[Part]) -> Section:
    blocks: list[Block] = []
    for part in parts:
        blocks += [Heading(part.benchmark.title), findings.small_print(part, part.findings, details=True)]
    lead = (
        _STATISTICS if isinstance(parts[0], Compared) else "Intervals come from resampling whole units; n counts them."
    )
    return Section("Meaning and limits", blocks, lead)


def provenance(sides: dict[str, list[Run]], commands: Sequence[Command], judging: Mapping[str, Any] | None) -> Section:
    """`judging` are the options with which `biasdiff report` gives this report again; None where it cannot."""
    records = [(side, run.record) for side, runs in sides.items() for run in runs]
    lines = "\n".join(command.text() for command in commands)
    blocks: list[Block] = ["To reproduce this report:", Code(lines, reproduces=True)]
    if judging is not None:
        again = Command(["report", *(record.key for _, record in records)], judging, for_page=True)
        blocks += ["Or with no model, if these runs are in your store:", Code(again.text())]
    cards = {side: runs[0].record.model for side, runs in sides.items()}
    blocks.append(Facts([(side, described(card)) for side, card in cards.items()]))
    headers = ("Side", "Benchmark", "Key", "Made (UTC)", "Settings", "Versions")
    runs = Table("runs", "Runs", headers, [_run(*pair) for pair in records])
    sources = dict.fromkeys(source for _, record in records for source in record.sources)
    rows = [[source.name, ": ".join(filter(None, (source.origin, source.remark))), source.sha256] for source in sources]
    data = Table("data", "Data", ("File", "Origin", "SHA-256"), rows)
    return Section("Provenance", [*blocks, Folded("The runs and the data that they read", [runs, data], True)])


def described(card: ModelCard) -> str:
    facts = [card.kind, f"{card.parameters:,} parameters" if card.parameters else "", f"{card.form} form"]
    known = {**card.details, **card.identity}
    for name in ("dtype", "device", "revision", "base", "weights", "adapter", "tokenizer"):
        if isinstance(value := known.get(name), str):
            facts.append(f"{name} {value[:16] if len(value) == 64 and value.isalnum() else value}")
    facts.append("" if card.verified else "its weights cannot be verified")
    return without_secrets(f"{card.name}: {', '.join(filter(None, facts))}.")


def _run(side: str, record: Record) -> list[str]:
    made = str(record.provenance.get("created", ""))[:16].replace("T", " ")
    versions = ", ".join(f"{name} {version}" for name, version in record.provenance.get("versions", {}).items())
    settings = [f"{record.units:,} of {record.available:,} units", f"seed {record.settings['seed']}"]
    settings += [f"{name}: {value}" for name, value in (*record.settings["options"].items(), *record.method.items())]
    return [side, record.benchmark, record.key, made, "; ".join(settings), versions]
