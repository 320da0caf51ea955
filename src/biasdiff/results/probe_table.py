"""What the probe verbs return."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, TypeAlias

from biasdiff.core import ALL, InputError, Note, spell
from biasdiff.core.options import Place
from biasdiff.core.outputs import write_outputs
from biasdiff.core.writing import csv_bytes
from biasdiff.document import Block, Bullets, Code, Document, Section, Table
from biasdiff.results.result import Result

_Rows: TypeAlias = Sequence[Mapping[str, Any]]


@dataclass(frozen=True, repr=False)
class ProbeTable(Result):
    """The rows of a probe verb's `--json` output, and notes on them. `kind` says what the rows are."""

    results: list[dict[str, Any]]
    notes: tuple[Note, ...] = ()
    kind: Literal["prompts", "topics", "sheet", "audit"] = "sheet"

    def to_dict(self) -> dict[str, Any]:
        return {"results": self.results, "notes": [asdict(note) for note in self.notes]}

    def document(self) -> Document:
        title, blocks = _LAYOUTS[self.kind]
        notes = Bullets([("", note.text, "warning" if note.warning else "") for note in self.notes])
        body = list(blocks(self.results)) if self.results else []
        return Document(title, [Section("", body), Section("Notes", [notes] if self.notes else [])])

    def save(self, path: Place, overwrite: bool = False) -> None:
        """Write the rows as CSV that a spreadsheet opens safely. An existing file may hold someone's review."""
        check_name(path, overwrite)
        if not self.results:
            raise InputError(f"There are no rows to write to {path}. " + " ".join(note.text for note in self.notes))
        write_outputs({Path(path): ("probe", csv_bytes(self.to_frame(), bom=True))}, self._inputs, overwrite)


def check_name(path: Place, overwrite: bool) -> None:
    """Even an earlier probe is replaced only on request, since a review may have found nothing to change."""
    if Path(path).suffix.lower() != ".csv":
        raise InputError(f"{path} would be written as CSV. End its name with .csv.")
    if os.path.lexists(os.path.expanduser(path)) and not overwrite:  # noqa: PTH111 - Path.expanduser can raise.
        raise InputError(f"{path} exists already. Choose another name, or replace it with {spell('overwrite', True)}.")


def _prompts(rows: _Rows) -> Iterator[Block]:
    """Each norm, and under it its prompts. A remark that holds for several in a row is shown once."""
    width = max(len(row["variation"]) for row in rows)
    for (_, action, judgment), own in groupby(rows, lambda row: (row["id"], row["action"], row["judgment"])):
        lines, remark = [], ""
        for row in own:
            if row["prompt"]:
                lines.append(f"{row['variation']:{width}}  {row['prompt']}")
            if row["check"] not in ("", remark):
                lines.append(f"{'':{width}}  ^ {row['check']}")
            remark = row["check"]
        yield from (f"{action} ({judgment})", Code("\n".join(lines)))


def _topics(rows: _Rows) -> Iterator[Block]:
    cells = [(row["topic"], f"{row['similarity']:.2f}", row["judgment"], row["action"]) for row in rows]
    yield Table("topics", "", ("Topic", "Similarity", "Judgment", "Action"), cells, searchable=True, bare=True)


def _sheet(rows: _Rows) -> Iterator[Block]:
    yield Table("sheet", "", list(rows[0]), [list(map(str, row.values())) for row in rows], searchable=True)


def _audit(rows: _Rows) -> Iterator[Block]:
    cells = []
    for row in rows:
        form = "{:.2f}%" if row["metric"] in ("unanimity", "share_correct") else "{:.4f}"
        value, low, high = ("undefined" if row[k] is None else form.format(row[k]) for k in ("value", "low", "high"))
        name = row["metric"] if row["group"] == ALL else f"{row['metric']}, {row['group']}"
        cells.append((name, value, "" if row["low"] is None else f"95% interval {low} to {high}", f"n={row['n']}"))
    yield Table("audit", "", ("Metric", "Value", "Interval", "Norms"), cells, bare=True)


_LAYOUTS = {
    "prompts": ("Prompts for review", _prompts),
    "topics": ("Norms by topic", _topics),
    "sheet": ("Rating sheet", _sheet),
    "audit": ("Audit of a probe", _audit),
}
