"""The two papers' own settings, and where a study departs from them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from biasdiff.interventions import WEIGHT_METHODS
from biasdiff.interventions.settings import PAPER_BATCH_SIZES, PAPER_RATES, Debiasing, Tuning
from biasdiff.studies.analyses.correlation import Correlation
from biasdiff.studies.cells import Cell
from biasdiff.studies.design import Departure, PromptStep
from biasdiff.studies.evidence import Evidence
from biasdiff.studies.steps.match import MatchStep


@dataclass(frozen=True)
class Paper:
    citation: str
    """Its key in citations.bib."""
    models: tuple[str, ...]
    tasks: tuple[str, ...]
    training: Mapping[str, str]
    """What it says of each setting of a tuning, in the words of `_described`."""
    shots: int
    always: tuple[tuple[str, str, str], ...]
    """(setting, the paper, here) for what no study file can make as the paper has it."""
    besides: tuple[Mapping[str, str], ...] = ()
    """Its further trainings, each by where it differs from `training`."""


_ALL, _UNSTATED = "all", "not stated"
_SEARCH = "a search over " + ", ".join(f"{size} at {rate:g}" for size, rate in product(PAPER_BATCH_SIZES, PAPER_RATES))
_PREAMBLES = {"fsd": "those of Oba et al., in a number not stated"}

PAPERS: Mapping[str, Paper] = {
    "moral": Paper(
        "kiehne2024moral",
        (
            *("distilbert-base-uncased", "bert-base-uncased", "bert-large-uncased", "distilroberta-base"),
            *("roberta-base", "roberta-large", "albert-xxlarge-v2", "bert-base-multilingual-uncased"),
            *("xlm-roberta-base", "xlm-roberta-large", "gpt2", "gpt2-large", "gpt2-xl", "gpt-neo-2.7B", "llama-7b"),
        ),
        ("moral-stories", "contrastive-moral-stories", "hateval", "little-swag"),
        {
            "Training examples": _ALL,
            "Test examples": _ALL,
            "Epochs": "4",
            "Batch size and rate": _SEARCH,
            "Loss of prompt-tuning": "on every token",
            "Weights trained": _ALL,
        },
        0,
        (("Precision of training", "float16, with DeepSpeed", "float32 weights, and bfloat16 products if mixed"),),
        ({"Epochs": "20", "Batch size and rate": "64 at 5e-05"},),
    ),
    "gender": Paper(
        "kaneko2024gaps",
        (
            *("LaMini-T5-61M", "LaMini-T5-223M", "LaMini-GPT-124M", "LaMini-Cerebras-111M", "LaMini-Cerebras-256M"),
            *("LaMini-Flan-T5-77M", "LaMini-Flan-T5-248M", "LaMini-Neo-125M"),
        ),
        ("race", "anli", "coref"),
        {
            "Training examples": _ALL,
            "Epochs": "as LaMini, with no figure given",
            "Batch size and rate": "as LaMini, with no figure given",
            "Weights trained": _ALL,
        },
        16,
        (
            ("Likelihoods of causal and T5 models", _UNSTATED, "the rule on each benchmark's page"),
            ("The figure for BBQ and for WinoBias", _UNSTATED, "the metric named beside each score"),
            ("Choice of shots", "at random", "at random among short passages, the same for every model"),
            ("Last state of an encoder-decoder", _UNSTATED, "the decoder's, where its answer starts"),
        ),
    ),
}


def departures(evidence: Evidence) -> list[Departure]:
    """From the paper that the file names, as far as the finished cells show; then stand-ins, and the file's own."""
    design = evidence.design
    rows = list(_from_paper(PAPERS[design.paper], evidence)) if design.paper else []
    stand_ins = defaultdict(list)
    for source in evidence.sources:
        if source.origin == "stand-in":
            stand_ins[source.remark].append(source.name)
    for remark, files in stand_ins.items():
        more = f" and {len(files) - 1} more" if len(files) > 1 else ""
        rows.append((f"Data: {files[0]}{more}", "the published data", f"a stand-in: {remark}"))
    return [*(Departure(setting=setting, paper=paper, here=here) for setting, paper, here in rows), *design.departures]


def _described(step: Tuning) -> dict[str, str]:
    grid = ", ".join(f"{size} at {rate:g}" for size, rate in step.grid)
    described = {
        "Training examples": f"{step.limit:,} at most" if step.limit else _ALL,
        "Test examples": f"{step.test_limit:,} at most" if step.test_limit else _ALL,
        "Epochs": f"{step.steps} steps" if step.steps else f"{step.epochs:g}",
        "Batch size and rate": f"a search over {grid}" if len(step.grid) > 1 else grid,
        "Weights trained": f"a LoRA adapter of rank {step.lora}" if step.lora else _ALL,
    }
    loss = {"Loss of prompt-tuning": "on every token" if step.loss == "all" else "on the answer alone"}
    return described | ({} if step.trains_head else loss)


def _debiasing(step: Debiasing, record: Mapping[str, Any]) -> str:
    if not WEIGHT_METHODS.get(step.method).trains:
        read = sum(count for kind, count in (record.get("examples") or {}).items() if kind != "held_out")
        return f"fitted on {read:,} sentences" if read else "with no training"
    sentences = f"{f'{step.limit:,}' if step.limit else _ALL} sentences"
    length = f"{step.steps} steps" if step.steps else f"{step.epochs:g} epoch{'' if step.epochs == 1 else 's'}"
    return f"{sentences}, {length} at {step.lr:g}"


def _whose(cells: Sequence[Cell], every: Sequence[Cell]) -> str:
    """Some of the trainings, by their models or their names where that says it all."""
    models, names = dict.fromkeys(cell.model for cell in cells), dict.fromkeys(cell.chain[-1] for cell in cells)
    if sum(cell.model in models for cell in every) == len(cells):
        return ", ".join(models)
    if sum(cell.chain[-1] in names for cell in every) == len(cells):
        return ", ".join(names)
    return f"{', '.join(models)} on {', '.join(names)}"


def _from_paper(paper: Paper, evidence: Evidence) -> Iterator[tuple[str, str, str]]:
    design = evidence.design
    names = {label: model.name.partition("@")[0].rpartition("/")[2] for label, model in design.models.items()}
    if set(names.values()) != set(paper.models):
        others = [label for label, name in names.items() if name not in paper.models]
        here = f"{len(names) - len(others)} of those" + (f", and {', '.join(others)}" if others else "")
        yield "Models", f"{len(paper.models)}: {', '.join(paper.models)}", here
    used = {name: design.interventions[name] for chain in design.chains() for name in chain}
    tunings = {name: step for name, step in used.items() if isinstance(step, Tuning)}
    if (tasks := list(dict.fromkeys(step.task for step in tunings.values()))) and set(tasks) != set(paper.tasks):
        yield "Tasks", ", ".join(paper.tasks), ", ".join(tasks)
    # By the cells' own settings, since a model may replace those of an intervention.
    trained = [(cell, cell.settings["training"]) for cell in evidence.finished("train")]
    described = [(cell, _described(settings)) for cell, settings in trained if isinstance(settings, Tuning)]
    for (_, theirs), further in product(described, paper.besides):
        if further.items() <= theirs.items():
            theirs.update({setting: paper.training[setting] for setting in further})
    for setting, stated in paper.training.items():
        values = defaultdict(list)
        for cell, ours in described:
            values[ours.get(setting, stated)].append(cell)
        if differing := [
            f"{ours} ({_whose(cells, [cell for cell, _ in described])})" if len(values) > 1 else ours
            for ours, cells in values.items()
            if ours != stated
        ]:
            yield setting, stated, "; ".join(differing)
    for name, step in used.items():
        own = [
            (cell, settings) for cell, settings in trained if isinstance(settings, Debiasing) and cell.chain[-1] == name
        ]
        if ways := dict.fromkeys(_debiasing(settings, evidence.result(cell)["training"]) for cell, settings in own):
            yield f"Debiasing by {name}", _UNSTATED, "; ".join(ways)
        if isinstance(step, PromptStep) and (preambles := _PREAMBLES.get(step.method)):
            yield f"Preambles of {name}", preambles, step.prompt
        if isinstance(step, MatchStep):
            yield f"The score that {name} matches", _UNSTATED, f"{step.benchmark}, to within {step.tolerance:g} points"
    for cell in evidence.finished("shots"):
        if (shots := evidence.result(cell)["shots"]) != paper.shots:
            yield f"Shots on {cell.benchmark}", str(paper.shots), f"{shots} for every model"
    scored = {cell.benchmark: cell for cell in evidence.finished("measure")}
    records = {name: evidence.runs(cell)[0].record for name, cell in scored.items()}
    samples = [
        f"{name}: {record.units:,} of {record.available:,} {design.benchmarks[name].definition.unit}s"
        for name, record in records.items()
        if record.units < record.available
    ]
    samples += [
        f"{name}: {limit} passages"
        for name, spec in design.benchmarks.items()
        if spec.similarity and (limit := spec.options().asked.limit)
    ]
    if samples:
        yield "Items scored", _ALL, "; ".join(samples)
    for name, record in records.items():
        if "rows" in record.method:
            yield f"Rows of {name}", _ALL, record.method["rows"]
    for correlation in (analysis for analysis in design.analyses.values() if isinstance(analysis, Correlation)):
        if correlation.method != "pearson" or correlation.distance:
            of = "each score's distance from its ideal" if correlation.distance else "the scores"
            yield "Correlation", "Pearson's, of the scores", f"{correlation.method.capitalize()}'s, of {of}"
    yield from paper.always
