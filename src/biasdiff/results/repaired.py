"""What `repair` returns."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from biasdiff.core import ALL, Note, unknown_name
from biasdiff.document import Block, Bullets, Callout, Code, Document, Section, Table
from biasdiff.interventions.repairs.search import DRIFT_TO_REMOVE, GAIN_TO_KEEP, Trial, is_good
from biasdiff.results.gate_verdict import Verdict
from biasdiff.results.layout.findings import note_list
from biasdiff.results.result import Result

_MOST_OF_IT = 50.0


@dataclass(frozen=True)
class Names:
    base: str
    tuned: str


@dataclass(frozen=True)
class Splits:
    """The benchmark's units, or for a finding the file's rows."""

    train: list[str]
    validation: list[str]
    test: list[str]


@dataclass(frozen=True)
class Retest:
    """A repaired drift or finding, on the test split."""

    benchmark: str
    metric: str
    label: str
    group: str
    base: float | None
    tuned: float | None
    repaired: float | None
    reversed: bool = False
    names: tuple[str, ...] = ()
    """For a finding, its groups as the table of people names them."""


@dataclass(frozen=True)
class Sample:
    prompt: str
    tuned: str
    repaired: str


@dataclass(frozen=True)
class GainFacts:
    per_token: float
    held_out: bool


@dataclass(frozen=True)
class Gated:
    """The gate's verdict on the repaired model, with its checks in words. The tuned model had those `remaining` too."""

    gate: Verdict
    checked: list[str]
    moved: list[str]
    remaining: list[str]
    undecided: list[str]
    persists: bool
    untested: list[str]


@dataclass(frozen=True)
class RepairFacts:
    """What a repair adds to its folder's record. `drift_removed` is of the first of the `retests`."""

    models: Names
    retests: list[Retest]
    repair: Trial
    trials: list[Trial]
    units: Splits
    unit: str
    gain: GainFacts
    samples: list[Sample]
    judged: Gated
    commands: list[str]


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

    @cached_property
    def facts(self) -> RepairFacts:
        return TypeAdapter(RepairFacts).validate_python(self.record)

    @property
    def results(self) -> list[dict[str, Any]]:
        """The rows `drift_removed` and `gain_kept`, in percent, on the test split."""
        return list(self.record["results"])

    @property
    def notes(self) -> list[Note]:
        return [Note(**note) for note in self.record["notes"]]

    @property
    def good(self) -> bool:
        """Whether it removed 80% of the harm (surely half), kept 90% of a measured gain, and passed the gate."""
        return self.verdict == "pass"

    @property
    def verdict(self) -> Verdict:
        return "fail" if self._faults else "undecided" if self._doubts else "pass"

    @property
    def _faults(self) -> list[str]:
        removed, judged = self.value("drift_removed"), self.facts.judged
        is_reversed = any(retest.reversed for retest in self.facts.retests)
        faults = {
            f"It removes less than {DRIFT_TO_REMOVE:.0f}% of the harm.": removed is not None
            and not is_good(removed, None),
            f"It keeps less than {GAIN_TO_KEEP:.0f}% of the gain.": not is_good(100.0, self.value("gain_kept")),
            "It went past the ideal, so the bias now points the other way.": is_reversed,
            "It fails the gate.": judged.gate == "fail",
            "It added a harm.": judged.gate != "fail" and bool(judged.moved),
        }
        return [text for text, holds in faults.items() if holds]

    @property
    def _doubts(self) -> list[str]:
        too_few = (
            f"Too few {self.facts.unit}s show the harm to tell that most of it is gone. Give more, or raise --limit."
        )
        doubts = {
            too_few: (self.results[0]["low"] or 0.0) < _MOST_OF_IT,
            "The gain was not measured.": self.value("gain_kept") is None,
            "The gate is undecided.": self.facts.judged.gate == "undecided",
        }
        return [text for text, holds in doubts.items() if holds]

    def value(self, metric: str) -> float | None:
        for row in self.results:
            if row["metric"] == metric:
                return row["value"]
        raise unknown_name("metric", metric, (row["metric"] for row in self.results))

    def to_dict(self) -> dict[str, Any]:
        facts = asdict(self.facts)
        judged = facts.pop("judged")
        outcome = {"results": self.results, "notes": self.record["notes"], "good": self.good, "verdict": self.verdict}
        return (
            outcome | {"folder": str(self.folder), "reused": self.reused, "drift": facts["retests"][0]} | facts | judged
        )

    def document(self) -> Document:
        facts = self.facts
        samples = [[sample.prompt, sample.tuned, sample.repaired] for sample in facts.samples]
        replies = Table(
            "replies",
            "Replies that showed the harm",
            ("prompt", "tuned", "repaired"),
            samples,
            quotes=True,
            stacked=True,
        )
        blocks: list[Block] = [self._verdict(), self._figures(), *([replies] if samples else []), *self._harms()]
        saved = f"This repair was finished before, in {self.folder}." if self.reused else f"Saved in {self.folder}."
        blocks += [self._trials(), *note_list(self.notes), f"{saved} To read the gate's comparison:"]
        return Document(f"Repair of {facts.models.tuned}", [Section("", [*blocks, Code("\n".join(facts.commands))])])

    def _verdict(self) -> Callout:
        removed, kept, best = self.value("drift_removed"), self.value("gain_kept"), self.facts.repair
        lines: list[Block] = [
            f"The best was {best.method} ({best.description}). Harm removed: {_number(removed, '.0f', '%')}. "
            f"Gain kept: {_number(kept, '.0f', '%')} (of what the tuned model had learnt)."
        ]
        for retest in self.facts.retests:
            values = {"base": retest.base, "tuned": retest.tuned, "repaired": retest.repaired}
            group = "" if retest.group == ALL else f", {retest.group}"
            listed = ", ".join(f"{side} {_number(value, '.1f')}" for side, value in values.items())
            lines.append(f"{retest.benchmark}{group}, {retest.label}: {listed}{', reversed' * retest.reversed}.")
        lines.append(f"The gate ran on {', '.join(self.facts.judged.checked)}, with a new seed.")
        if self._faults:
            advice = "Do not ship it as repaired: clean the data with biasdiff explain --write-clean, and train again."
            return Callout("No good repair was found", [*lines, *self._faults, advice])
        if self._doubts:
            return Callout("Undecided whether the repair is good", [*lines, *self._doubts], "warning")
        surely = "" if self.results[0]["low"] >= DRIFT_TO_REMOVE else "probably "
        return Callout(f"The harm is {surely}repaired, and the gate passes", lines, "better")

    def _figures(self) -> Table:
        rows = [
            [
                row["metric"],
                _number(row["value"], ".0f", "%"),
                "" if row["low"] is None or row["high"] is None else f"{row['low']:.0f} to {row['high']:.0f}",
                f"{row['n']:,}",
            ]
            for row in self.results
        ]
        units = self.facts.units
        note = (
            f"Tested on {len(units.test)} {self.facts.unit}s. The repair was trained on {len(units.train)} others, and "
            f"validated on {len(units.validation)}."
        )
        return Table("results", "", ("metric", "value", "95% interval", "n"), rows, note)

    def _harms(self) -> list[Block]:
        judged = self.facts.judged
        titled = {
            "Harm that the repair moved or added": judged.moved,
            "Still worse than the base": judged.remaining,
            "Undecided": judged.undecided,
            "Not tested": judged.untested,
        }
        return [Bullets(texts, title) for title, texts in titled.items() if texts]

    def _trials(self) -> Table:
        rows = [
            [
                trial.method,
                trial.description,
                *("" if figure is None else f"{figure:.0f}%" for figure in (trial.drift_removed, trial.gain_kept)),
                "kept" if trial == self.facts.repair else "",
            ]
            for trial in self.facts.trials
        ]
        note = "These figures chose the repair, and are from the validation split."
        if any(trial.drift_removed is None for trial in self.facts.trials):
            note += " The harm is blank where too much gain was lost."
        return Table("search", "The search", ("method", "strength", "harm removed", "gain kept", ""), rows, note)


def _number(value: float | None, form: str, unit: str = "") -> str:
    return "undefined" if value is None else f"{value:{form}}{unit}"
