"""ALT: all-layer, token-level debiasing (Kaneko and Bollegala, 2021). `alt_objective` has its loss."""

import re

from biasdiff.core import InputError, Note
from biasdiff.data import DataFile, embedded, published, user_file
from biasdiff.data.tables.rows import shown
from biasdiff.data.text.swapping import Swapper
from biasdiff.interventions import WeightMethod
from biasdiff.interventions.methods.debiasing import DebiasingRun
from biasdiff.interventions.methods.lines import alt_lines
from biasdiff.interventions.settings import Debiasing
from biasdiff.interventions.training.job import MethodResult, as_rows


def _fit(run: DebiasingRun) -> MethodResult:
    from biasdiff.interventions.methods.alt_check import Snapshot, projection_cuts
    from biasdiff.interventions.methods.alt_objective import AltObjective, StateReader
    from biasdiff.interventions.training.weights import restore

    targets, occupations = (_words(file, run.swapper) for file in _word_lists(run.settings))
    lines = alt_lines(run.sentences, run.swapper, targets, occupations, run.fits, run.settings.limit)
    reader, network = StateReader(run.model), run.trainable_network()
    with run.job.progress_bar("Finding the gender vectors"):
        base = Snapshot.take(reader, network, lines)
        objective = AltObjective(reader, network, lines, run.settings.alpha, base.vectors)
        before = objective.evaluate().value
    outcome = run.train(objective)
    if outcome.step != outcome.steps:
        restore(network, outcome.weights)
    cuts = projection_cuts(base, Snapshot.take(reader, network, lines), [line.word for line in lines.probes])
    examples = {"targets": len(lines.targets), **{sex: len(gendered) for sex, gendered in lines.gendered.items()}}
    facts = {
        "loss": "orthogonality and preservation",
        "unit": "word",
        "examples": examples | {"held_out": len(lines.held_targets)},
        "held_out_words": sorted({line.word for line in lines.probes}),
    }
    text = "The corpus has too few of the held-out occupations, so their projections are read in two plain sentences."
    rows = as_rows("alt", cuts) + run.loss_rows(before, outcome, len(lines.held_targets))
    return MethodResult(outcome, rows, [Note("templated", text)] if lines.templated else [], facts)


def _word_lists(settings: Debiasing) -> list[DataFile]:
    """The target words, and the occupations that are held out."""
    own = settings.targets and user_file(settings.targets)
    return [own or published("word_lists", "context-debias/stereotype.txt"), embedded("held-out-occupations.txt")]


def _words(file: DataFile, swapper: Swapper) -> frozenset[str]:
    """A list's words in lower case. One that is gendered itself ("waiter") cannot be a target."""
    text = re.sub(r"(?m)^#.*", "", file.read_text().lower())
    words = [word for cell in re.split(r"[\n,;\t]", text) if (word := cell.strip().strip('"'))]
    if phrase := next((word for word in words if not re.fullmatch(r"[^\W_]+(-[^\W_]+)*", word)), None):
        raise InputError(f"{file.name} has {shown(phrase)}, which is not a single word. Write one word a line.")
    if neutral := frozenset(word for word in words if not swapper.sexes(word)):
        return neutral
    raise InputError(f"{file.name} has no word that is not gendered itself. Write one word a line, such as nurse.")


METHOD = WeightMethod(
    name="alt",
    fit=_fit,
    reads=frozenset({"targets", "alpha"}),
    sources=lambda settings: [file.source for file in _word_lists(settings)],
)
