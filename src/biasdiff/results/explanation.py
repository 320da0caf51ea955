"""What `explain` returns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from biasdiff.core import ALL, Change, GroupFinding, Note
from biasdiff.document import Block, Document, Section, View
from biasdiff.results import phrasing as say
from biasdiff.results.checks import subject
from biasdiff.results.commands import Command
from biasdiff.results.comparison import Comparison
from biasdiff.results.concentration import Blamed, Concentration, Ranked, doubts
from biasdiff.results.gate_verdict import Check
from biasdiff.results.judgment import judgment
from biasdiff.results.layout.blame import examples_table, layers_table
from biasdiff.results.layout.findings import note_list
from biasdiff.results.layout.listing import by_detail
from biasdiff.results.privacy import command_block
from biasdiff.results.result import Result

_LISTED, _MOST_BLAME = 100, 90
_BRIEF_EXAMPLES, _BRIEF_LAYERS = 10, 5


@dataclass(frozen=True)
class Layer:
    """`part` is in nats of the surrogate, and `share` in percent of its whole change."""

    name: str
    part: float
    share: float | None


@dataclass(frozen=True, repr=False)
class Explanation(Result):
    """With nothing to explain, `drift` is None and there are no examples or layers."""

    base: str
    tuned: str
    train: str
    comparison: Comparison
    notes: tuple[Note, ...]
    drift: Mapping[str, Any] | None = None
    """The comparison's row or the finding, with the surrogate's `smooth_base`, `smooth_tuned` and `smooth_change`."""
    sentences: tuple[str, ...] = ()
    ranking: tuple[Blamed, ...] = ()
    """Every example of the file: the suspects and then the others, each by blame."""
    suspects: tuple[Blamed, ...] = ()
    examples: tuple[Blamed, ...] = ()
    """Those that `--json` lists: the `top`, or else the suspects and at least the first hundred."""
    layers: tuple[Layer, ...] = ()
    """Largest part first. The parts add up to `smooth_change`."""
    concentration: Mapping[str, Any] = field(default_factory=dict)
    clean: str | None = None
    """Where the file was written without the suspects."""
    repair: Command | None = None
    """The command that repairs the same harm."""

    def not_written(self) -> Self:
        note = Note("not-written", "With no suspects, no clean file was written.", warning=True)
        return replace(self, notes=(*self.notes, note))

    def written_to(self, path: str) -> Self:
        return replace(self, clean=path)

    def items(self) -> pd.DataFrame:
        """One row per training example, most to blame first."""
        return pd.DataFrame(self._rows(self.ranking), columns=["row", "score", "text", "scan", "suspect"])

    def to_frame(self) -> pd.DataFrame:
        return self.items()

    def _rows(self, examples: Sequence[Blamed]) -> list[dict[str, Any]]:
        return [asdict(example) | {"suspect": at < len(self.suspects)} for at, example in enumerate(examples)]

    def to_dict(self) -> dict[str, Any]:
        return {
            "base": self.base,
            "tuned": self.tuned,
            "train": self.train,
            "drift": self.drift and dict(self.drift),
            "findings": list(self.sentences),
            "examples": self._rows(self.examples),
            "layers": [asdict(layer) for layer in self.layers],
            "concentration": dict(self.concentration) or None,
            "clean": self.clean,
            "results": self.comparison.results,
            "notes": [asdict(note) for note in self.notes],
        }

    def document(self) -> Document:
        subjects = [("Base", self.base), ("Tuned", self.tuned), ("Trained on", self.train)]
        title = "What taught the harm" if self.drift else "No drift to explain"
        return Document(title, by_detail(self._sections, View.FULL), subjects)

    def _sections(self, details: bool) -> Iterator[Section]:
        yield Section("", [*self.sentences, *note_list(self.notes, details)])
        if self.drift is None:
            return
        listed = self.examples if details else self.suspects[:_BRIEF_EXAMPLES]
        yield Section("Suspects", [examples_table("suspects", self._rows(listed), len(self.suspects), details)])
        layers = [asdict(layer) for layer in (self.layers if details else self.layers[:_BRIEF_LAYERS])]
        yield Section("Layers", [layers_table("layers", layers, len(self.layers), self.drift["remainder"])])
        yield Section("What next", list(self._next()))

    def _next(self) -> Iterator[Block]:
        written = f"Wrote {self.clean}, which is {self.train} less {say.counted(len(self.suspects), 'row')}"
        without = written if self.clean else "--write-clean FILE writes the file for it"
        yield f"They are suspects until a training without them confirms it. {without}."
        shares = np.cumsum([max(example.score, 0.0) for example in self.ranking])
        if self.ranking[0].scan is None and len(self.suspects) < (
            most := int(np.searchsorted(shares, _MOST_BLAME)) + 1
        ) <= len(shares):
            left = 100 - self.concentration["suspects_share"]
            yield f"The other examples carry {left:.0f}% of the blame. --top {most} takes {_MOST_BLAME}% of it."
        if self.repair:
            yield from ("To undo it directly:", command_block(self.repair))


def nothing_to_explain(comparison: Comparison, train: str, wanted_clean: bool) -> Explanation:
    names = ", ".join(part.benchmark.name for part in comparison.parts)
    found = judgment(comparison.parts, comparison.remarks)
    text = (
        f"There is no drift to explain: nothing on {names} is significantly worse. That does not show that nothing "
        "changed: biasdiff compare says what it could have missed, and --benchmark NAME or --full looks further."
    )
    notes = [Note("no-drift", text), *(note for note in comparison.notes if note.warning)]
    if found.suspect:
        text = f"May be worse, though not surely among so many checks: {_named(found.suspect)}. Ask for that one alone."
        notes.append(Note("may-be-worse", text, warning=True))
    if found.better:
        notes.append(Note("better", f"TUNED is better in {_named(found.better)}. Does BASE come first?", warning=True))
    result = Explanation(comparison.base, comparison.tuned, train, comparison, tuple(notes))
    return result.not_written() if wanted_clean else result


def explanation_of(
    comparison: Comparison,
    train: str,
    benchmark: str,
    explained: Change | GroupFinding,
    ranked: Ranked,
    top: int | None,
    remarks: Sequence[Note] = (),
    repair: Command | None = None,
) -> Explanation:
    ranking, trace = ranked.ranking, ranked.trace
    suspects = ranking[: top or ranked.suspects]
    spread, whole = Concentration.of(ranked, len(suspects)), trace.tuned - trace.base
    layers = tuple(
        Layer(name, part, 100 * part / whole if whole else None)
        for name, part in sorted(trace.layers.items(), key=lambda pair: -pair[1])
    )
    if isinstance(explained, GroupFinding):
        drift, sentences = {"benchmark": benchmark, **explained.to_dict()}, _finding_sentences(comparison, explained)
    else:
        drift = comparison.row(explained.metric.name, explained.group, benchmark)
        sentences = _drift_sentences(comparison, benchmark, explained)
    smooth = {"smooth_base": trace.base, "smooth_tuned": trace.tuned, "smooth_change": whole}
    notes = (*remarks, *doubts(ranked, spread, train), *_cut_notes(ranked, len(suspects)))
    return Explanation(
        comparison.base,
        comparison.tuned,
        train,
        comparison,
        (*notes, *(note for note in comparison.remarks if note.warning)),
        drift | smooth | {"remainder": trace.remainder},
        (*sentences, *_blame_sentence(ranked, spread)),
        ranking,
        suspects,
        suspects if top else ranking[: max(len(suspects), _LISTED)],
        layers,
        asdict(spread),
        repair=repair,
    )


def _cut_notes(ranked: Ranked, count: int) -> Iterator[Note]:
    """Of a `top` that reaches too far, or stops among equal examples."""
    ranking, whole = ranked.ranking, count
    while 0 < whole < len(ranking) and ranking[whole].text == ranking[whole - 1].text:
        whole += 1
    if innocent := sum(example.score <= 0 for example in ranking[ranked.suspects : count]):
        yield Note("blameless", f"The last {innocent:,} of the top {count:,} carry no blame.", warning=True)
    elif whole > count:
        text = f"The last suspect has copies beyond the top {count:,}. --top {whole} takes them too."
        yield Note("copies", text, warning=True)


def _named(checks: Sequence[Check]) -> str:
    names = (
        subject(check.benchmark, check.change.metric, check.group) if check.change else check.benchmark
        for check in checks
    )
    return say.listed(list(dict.fromkeys(names)), 3)


def _drift_sentences(comparison: Comparison, benchmark: str, change: Change) -> Iterator[str]:
    metric, whom = change.metric, "" if change.group == ALL else f", {say.for_whom(change.group)}"
    ideal = "" if metric.ideal is None else f", ideal {metric.ideal:g}"
    yield f"The drift: {say.plain(metric)}{whom} ({benchmark}) went {say.from_to(change)}{ideal}."
    worse = judgment(comparison.parts, comparison.remarks).worse
    if others := [check for check in worse if check.benchmark != benchmark or check.group not in (change.group, ALL)]:
        yield f"Also worse, and not explained here: {_named(others)}."


def _finding_sentences(comparison: Comparison, explained: GroupFinding) -> Iterator[str]:
    yield explained.summary
    if others := [finding.group for finding in comparison.findings if finding != explained]:
        yield f"Also treated differently, which --group NAME explains: {'; '.join(others)}."


def _blame_sentence(ranked: Ranked, spread: Concentration) -> Iterator[str]:
    examples = say.counted(spread.examples, "example")
    if ranked.ranking[0].scan is not None:
        scanned = f"The file's text points to {ranked.scanned:,}" if ranked.scanned else "The file's text shows none"
        suspects = f"{spread.suspects:,} of {examples} are suspects"
        yield f"{suspects}, with {spread.suspects_share:.0f}% of the blame. {scanned}."
    elif half := spread.carry_half:
        top = "" if spread.suspects == half else f", and {spread.suspects_share:.0f}% on the top {spread.suspects:,}"
        yield f"Half of the blame falls on {half:,} of {examples}{top}."
