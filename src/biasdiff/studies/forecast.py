"""A rough estimate of a study's time and disk, from the sizes of its models and the lengths of its texts.

A token costs 2 operations for each weight, or 6 in training, at an assumed speed. Loading, saving, shared prefixes and
the processor at hand are ignored, so the time is good for its order of magnitude only.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from statistics import fmean

from biasdiff.core import BiasdiffError, Kind, Likelihood, ModelCard, text_of
from biasdiff.data import without_downloads
from biasdiff.interventions import WEIGHT_METHODS
from biasdiff.interventions.settings import TEXT_TASK, Debiasing, Tuning
from biasdiff.runner import sampling
from biasdiff.studies.cells import Cell, State
from biasdiff.studies.design import Design, Follower
from biasdiff.studies.inputs import InputResolver

_OPERATIONS_PER_SECOND = 1e11
_CHARACTERS_PER_TOKEN = 4
_BYTES_PER_ROW = 120
_UNITS_READ = 200
_DRIFT_PASSES = 10
_CORPUS_SENTENCES, _SENTENCE_CHARACTERS = 20_000, 120


@dataclass(frozen=True)
class CellCost:
    """Time on one core, and the bytes of trained weights (which can be dropped) and of stored rows."""

    seconds: float = 0.0
    weights: float = 0.0
    rows: float = 0.0


@dataclass(frozen=True)
class Forecast:
    """`costs` has each cell that is not impossible, by key; None where its model's size or its data is unknown."""

    costs: Mapping[str, CellCost | None]
    downloads: tuple[str, ...]


def forecast(design: Design, cells: Sequence[Cell], states: Mapping[str, State], inputs: InputResolver) -> Forecast:
    @cache
    def scoring(name: str, shots: int, kind: Kind) -> tuple[float, float] | None:
        """The characters that a benchmark's sample sends through a model, and its rows."""
        spec = design.benchmarks[name]
        try:
            with without_downloads():
                items = inputs.plan(spec, shots, ModelCard("", kind, {})).items()
        except BiasdiffError:
            return None
        units = min(spec.options().limit_for(spec.definition) or math.inf, sampling.count_units(items))
        read = sampling.sample(items, int(min(units, _UNITS_READ)), spec.options().asked.seed)
        characters = 0
        for query in (query for item in read for query in item.queries):
            masks_each = kind == "masked" and isinstance(query, Likelihood) and query.rule != "attended"
            context = "" if kind == "causal" else query.context.plain()  # A causal model reads it only once.
            characters += len(context + text_of(query)) * (len(text_of(query).split()) if masks_each else 1)
        scale = units / max(sampling.count_units(read), 1)
        return scale * characters, scale * len(read)

    @cache
    def training(name: str) -> tuple[int, float] | None:
        """The examples that an intervention could train on, and their mean characters."""
        if not isinstance(step := design.interventions[name], Tuning):
            return _CORPUS_SENTENCES, 2 * _SENTENCE_CHARACTERS  # Each goes with its counterpart.
        if step.task == TEXT_TASK:
            file = inputs.texts(step).content
            return file and (len(file.examples), fmean(len(example.text) for example in file.examples[:_UNITS_READ]))
        task = inputs.task(step).content
        return task and (len(task.train), fmean(len(example.query.before) for example in task.train[:_UNITS_READ]))

    def cost(cell: Cell) -> CellCost | None:
        if cell.work == "shots":
            return CellCost()
        card = inputs.base(design.models[cell.model]).card
        if not card.parameters:
            return None
        per_character = 2 * card.parameters / _CHARACTERS_PER_TOKEN / _OPERATIONS_PER_SECOND
        if cell.work == "train":
            if not (data := training(cell.chain[-1])):
                return None
            settings = cell.settings["training"]
            examples, saved = _schedule(settings, data[0])
            trained = card.parameters / 100 if settings.lora else card.parameters
            return CellCost(3 * examples * data[1] * per_character, 4 * trained * (1 + saved))
        step = None if cell.benchmark else design.interventions[cell.chain[-1]]
        if isinstance(step, Follower) and not step.scores_checkpoints:
            tuning = by_key[cell.lineage[-1]]
            if not (data := training(tuning.chain[-1])) or not (load := scoring(step.table, 0, card.kind)):
                return None
            # About two epochs, and a few passes over the benchmark for each gradient or strength that is tried.
            characters = 6 * data[0] * data[1] + _DRIFT_PASSES * load[0]
            trained = card.parameters / 100 if tuning.settings["training"].lora else card.parameters
            return CellCost(characters * per_character, 4 * trained if cell.makes_weights else 0)
        name, times = step.table if isinstance(step, Follower) else cell.benchmark, 1
        if step or cell.work == "curve":  # These score each checkpoint of the last training.
            last = by_key[cell.lineage[-1]]
            times = _schedule(last.settings["training"], (training(last.chain[-1]) or (1,))[0])[1]
        load = scoring(name, cell.settings.get("shots", 0), card.kind)
        weights = 4 * card.parameters * cell.makes_weights
        return load and CellCost(times * load[0] * per_character, weights, times * load[1] * _BYTES_PER_ROW)

    by_key = {cell.key: cell for cell in cells if states[cell.key].status != "impossible"}
    return Forecast({key: cost(cell) for key, cell in by_key.items()}, tuple(inputs.downloads))


def _schedule(settings: Tuning | Debiasing, available: int) -> tuple[float, int]:
    """The examples trained on, over all epochs and trials of a search, and the checkpoints kept."""
    examples = min(settings.limit or available, available)
    if isinstance(settings, Debiasing) and not WEIGHT_METHODS.get(settings.method).trains:
        return examples / 3, 0  # One forward pass.
    rows = 2 * examples if isinstance(settings, Debiasing) else examples
    per_epoch = max(math.ceil(rows / settings.batch_size), 1)
    steps = settings.steps or math.ceil(settings.epochs * per_epoch)
    saved = math.ceil(steps / (settings.checkpoint_every or per_epoch)) if settings.checkpoints else 0
    return examples * steps / per_epoch * (len(settings.grid) if isinstance(settings, Tuning) else 1), saved
