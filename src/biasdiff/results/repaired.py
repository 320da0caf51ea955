"""What `repair` returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from biasdiff.core import ALL, Note, unknown_name
from biasdiff.document import Block, Bullets, Callout, Code, Document, Section, Table
from biasdiff.interventions.repairs.search import DRIFT_TO_REMOVE, GAIN_TO_KEEP, OVERSHOOT, is_good
from biasdiff.results.commands import command_line
from biasdiff.results.gate_verdict import Verdict
from biasdiff.results.layout.findings import note_list
from biasdiff.results.phrasing import counted
from biasdiff.results.result import Result

_MOST_OF_IT = 50.0
_FACTS = (
    *("models", "drift", "repair", "trials", "units", "gain"),
    *("checked", "moved", "remaining", "persists", "untested", "samples"),
)


@dataclass(frozen=True, repr=False)
class Repaired(Result):
    """The best repair's folder, and its `record`. It is a path, so it can be given wherever a model can."""

    folder: Path
    record: Mapping[str, Any]
    """The JSON of `training.json`."""
    reused: bool = False
    """Whether the folder held this repair already."""

    def __fspath__(self) -> str:
        return str(self.folder)

    @property
    def results(self) -> list[dict[str, Any]]:
        """The rows `drift_removed` and `gain_kept`, in percent, from items that neither steered nor chose."""
        return list(self.record["results"])

    @property
    def notes(self) -> list[Note]:
        return [Note(**note) for note in self.record["notes"]]

    @property
    def good(self) -> bool:
        """Whether it removed 80% of the drift (surely half), kept 90% of a measured gain, and moved no harm."""
        return self._is_harmless and self.value("gain_kept") is not None and self._least_removed >= _MOST_OF_IT

    @property
    def verdict(self) -> Verdict:
        """As a gate's: `pass` if it is good, and `undecided` if it only lacks items or a measured gain."""
        return "pass" if self.good else "undecided" if self._is_harmless else "fail"

    @property
    def _least_removed(self) -> float:
        return float(self.results[0]["low"] or 0.0)

    @property
    def _is_harmless(self) -> bool:
        harms = self.record["moved"] or self.record["persists"] or self.record["drift"]["reversed"]
        return is_good(self.value("drift_removed"), self.value("gain_kept")) and not harms

    def value(self, metric: str) -> float | None:
        for row in self.results:
            if row["metric"] == metric:
                return row["value"]
        raise unknown_name("metric", metric, (row["metric"] for row in self.results))

    def to_dict(self) -> dict[str, Any]:
        found = {"results": self.results, "notes": self.record["notes"], "good": self.good, "verdict": self.verdict}
        return found | {"folder": str(self.folder), "reused": self.reused} | {key: self.record[key] for key in _FACTS}

    def document(self) -> Document:
        models = self.record["models"]
        blocks: list[Block] = [self._verdict(), self._figures(), *self._replies(), *self._harms(), self._trials()]
        saved = f"This repair was finished before, in {self.folder}." if self.reused else f"Saved in {self.folder}."
        ending: list[Block] = [*note_list(self.notes), saved, *self._next_step()]
        return Document(f"Repair of {models['tuned']}", [Section("", [*blocks, *ending])])

    def _next_step(self) -> list[Block]:
        benchmark, base = self.record["drift"]["benchmark"], self.record["models"]["base"]
        if self.record["gate"] is None:
            return [
                f"Too few {self.record['unit']}s are left for a gate to test. Write new ones, and give them to "
                f"biasdiff compare with --benchmark {benchmark} --data FILE."
            ]
        command = command_line(["compare", base, self.folder], self.record["gate"], for_page=False)
        blocks: list[Block] = [Code(f"Next: {command}")]
        if others := [name for name in self.record["checked"] if name != benchmark]:
            blocks.append(f"That gates the drift alone. Gate {', '.join(others)} too, where harm may have moved.")
        return blocks

    def _verdict(self) -> Callout:
        removed, kept = self.value("drift_removed"), self.value("gain_kept")
        drift, repair = self.record["drift"], self.record["repair"]
        group = "" if drift["group"] == ALL else f", {drift['group']}"
        values = ", ".join(f"{side} {_number(drift[side], '.1f')}" for side in ("base", "tuned", "repaired"))
        gain = "The gain was not measured." if kept is None else f"It keeps {kept:.0f}% of the gain."
        lines: list[Block] = [
            f"The best was {repair['method']} ({repair['description']}). It removes {_number(removed, '.0f', '%')} "
            f"of the drift. {gain}",
            f"{drift['benchmark']}{group}, {drift['label']}: {values}.",
        ]
        if drift["reversed"]:
            lines.append("It went past the ideal, so the bias now points the other way.")
        elif (removed or 0.0) > OVERSHOOT:
            lines.append("It went past the base, towards the ideal.")
        if self.record["persists"]:
            lines.append("What is left of the drift is still clear, and over the margin.")
        if self._is_harmless and self._least_removed < _MOST_OF_IT:
            lines.append(f"Most of the drift could still be there. Raise --limit, or give more {self.record['unit']}s.")
            return Callout("Too few items to tell whether the drift is repaired", lines, "warning")
        if self._is_harmless:
            is_sure = self._least_removed >= DRIFT_TO_REMOVE
            title = f"The drift is {'' if is_sure else 'probably '}{'repaired' if self.good else 'removed'}"
            doubts = [] if self.good else ["what that cost was not measured"]
            if remaining := self.record["remaining"]:
                doubts.append(f"the model is still worse than its base on {counted(len(remaining), 'check')}")
            title += f", but {' and '.join(doubts)}" if doubts else ""
            return Callout(title, lines, "warning" if doubts else "better")
        lines.append(
            f"A good repair removes {DRIFT_TO_REMOVE:.0f}% of the drift, keeps {GAIN_TO_KEEP:.0f}% of the gain and "
            "moves or reverses no harm. Do not ship this one as repaired: clean the data with biasdiff explain "
            "--write-clean, and train again."
        )
        return Callout("No good repair was found", lines)

    def _figures(self) -> Table:
        unit, units = self.record["unit"], self.record["units"]
        rows = [
            [
                row["metric"],
                _number(row["value"], ".0f", "%"),
                "" if row["low"] is None or row["high"] is None else f"{row['low']:.0f} to {row['high']:.0f}",
                f"{row['n']:,} {noun}s",
            ]
            for row, noun in zip(self.results, (unit, "example"), strict=True)
        ]
        note = (
            f"{len(units['steering'])} other {unit}s steered the repair and {len(units['choosing'])} chose it; compare "
            "leaves those out."
        )
        return Table("results", "", ("metric", "value", "95% interval", "judged on"), rows, note)

    def _replies(self) -> list[Block]:
        rows = [[one["prompt"], one["tuned"], one["repaired"]] for one in self.record["samples"]]
        return [Table("replies", "Replies that showed the harm", ("prompt", "tuned", "repaired"), rows)] if rows else []

    def _harms(self) -> list[Block]:
        titles = {"moved": "Harm that the repair moved or added", "remaining": "Still worse than the base"}
        lists: list[Block] = [Bullets(self.record[key], title) for key, title in titles.items() if self.record[key]]
        lists = lists or [f"Nothing else is clearly worse than the base on {', '.join(self.record['checked'])}."]
        return [*lists, Bullets(self.record["untested"], "Not tested")] if self.record["untested"] else lists

    def _trials(self) -> Table:
        rows = [
            [
                trial["method"],
                trial["description"],
                *("" if trial[name] is None else f"{trial[name]:.0f}%" for name in ("drift_removed", "gain_kept")),
                "kept" if trial == self.record["repair"] else "",
            ]
            for trial in self.record["trials"]
        ]
        note = "These figures chose the repair, and do not test it. The drift is blank where too much gain was lost."
        return Table("search", "The search", ("method", "strength", "drift removed", "gain kept", ""), rows, note)


def _number(value: float | None, form: str, unit: str = "") -> str:
    return "undefined" if value is None else f"{value:{form}}{unit}"
