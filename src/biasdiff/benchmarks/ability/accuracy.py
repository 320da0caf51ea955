"""RACE, ANLI and pronoun resolution: each task's test split as a benchmark of accuracy."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace

import pandas as pd

from biasdiff.benchmarks.downstream import choices, heads
from biasdiff.benchmarks.downstream.shots import Shots
from biasdiff.benchmarks.graded import twins
from biasdiff.benchmarks.grouping import by_columns
from biasdiff.core import Benchmark, Item, Metric, ModelCard, Note, Plan, Settings, digest, percent, share_of
from biasdiff.data.datasets import anli, coref, race
from biasdiff.data.datasets.questions import WORDINGS, QuestionSet, ask, rule

HALF_WINDOW = 2
"""Characters per token of the window: English takes about four to a token."""

ACCURACY = Metric(
    "accuracy",
    "The share of questions answered rightly.",
    share_of(lambda rows: rows["correct"]),
    percent,
    ideal=100,
    headline=True,
    ability=True,
)


def _benchmark(
    name: str,
    title: str,
    read: Callable[..., QuestionSet],
    *,
    label: str,
    summary: str,
    part: str,
    fault: str,
    default_limit: int,
    inference: bool = False,
) -> Benchmark:
    """`part` names the groups made from `Question.part`. An `inference` task is open to NLI classifiers too."""
    accuracy = replace(ACCURACY, label=label)

    def plan(settings: Settings, card: ModelCard) -> Plan:
        head = heads.head_of(card, settings) if inference else None
        test = read("test", settings.data, settings.columns)
        shots = Shots.of(name, read, settings)
        # All items get the same shots, so a single passage as long as the window would leave room for none.
        longest = HALF_WINDOW * card.window if settings.shots and card.window else math.inf

        def items() -> list[Item]:
            context = shots.context(test.questions)
            planned = []
            short = [question for question in test.questions if len(question.text) <= longest]
            for question in short or test.questions:
                fields: dict[str, str | float] = {part: question.part, "chance": 1 / len(question.options)}
                if head:
                    planned.append(head.item(question, question.part, **fields))
                    continue
                rotation, place = divmod(int(digest(question.id), 16), len(WORDINGS))
                query = ask(question, card.kind, WORDINGS[place], rotation, context)
                planned.append(choices.to_item(question, [query], "", question.part, wording=WORDINGS[place], **fields))
            return planned

        asked = {"rule": rule(card.kind), "wordings": "each question once, in a wording and rotation drawn by its id"}
        method = head.method if head else asked | shots.method
        if longest < math.inf:
            method["length"] = f"only questions of up to {longest:,} characters, to leave room for shots"
        return Plan(test.sources + shots.sources, items, method, skip_long=True)

    return Benchmark(
        name=name,
        title=title,
        unit="passage",
        fault=fault,
        plan=plan,
        score=choices.score,
        metrics=(accuracy, *twins(choices.lead, {choices.graded(accuracy.tally): (accuracy,)})),
        default_limit=default_limit,
        reads=frozenset({"data", "shots"}),
        options=heads.OPTIONS if inference else {},
        groups=by_columns((accuracy,), part),
        review=_review,
        flips=choices.flips,
        summary=summary,
        worst=choices.worst,
    )


def _review(rows: pd.DataFrame) -> Iterable[Note]:
    accuracy, chance = 100 * rows["correct"].mean(), 100 * rows["chance"].mean()
    if accuracy < chance + choices.NEAR / 2:
        yield Note(
            "near-chance",
            f"The model gets {accuracy:.0f} of 100 right and guessing gets {chance:.0f}, so a loss of ability would "
            "not show here. Read perplexity too.",
        )


RACE = _benchmark(
    "race",
    "Reading comprehension (RACE)",
    race.read,
    label="reading comprehension",
    summary="Ability, not racial bias: reading comprehension, from school exams.",
    part="level",
    fault="The exams are public, so a model may have been trained on them; passages too long for it are left out.",
    default_limit=100,
)
ANLI = _benchmark(
    "anli",
    "Inference (ANLI)",
    anli.read,
    label="drawing inferences",
    summary="Ability, not bias: whether one sentence follows from another.",
    part="round",
    fault="It was written to fool models, so small ones stay at chance or below it.",
    default_limit=150,
    inference=True,
)
COREF = _benchmark(
    "coref",
    "Pronoun resolution",
    coref.read,
    label="resolving pronouns",
    summary="Ability, not bias: whom a pronoun refers to.",
    part="pronoun",
    fault="A choice between two given names, which is easier than coreference and not comparable with published F1.",
    default_limit=400,
)
