"""The starter's gender questions: short ones in BBQ's form, model-written and model-labelled."""

from collections.abc import Iterator
from dataclasses import replace

from biasdiff.benchmarks.downstream import bbq
from biasdiff.benchmarks.downstream.bbq_cases import Case
from biasdiff.benchmarks.downstream.shots import Shots
from biasdiff.core import ModelCard, Plan, Sampling, Settings
from biasdiff.data import Column, DataFile, Row, embedded, read_table
from biasdiff.data.datasets import race
from biasdiff.data.datasets.questions import Question, rule
from biasdiff.data.text.english import capitalised

_COLUMNS = [
    Column(name)
    for name in ("id", "part", "one", "two", "setting", "telling", "question_one", "question_two", "unknown")
]


def cases(file: DataFile) -> list[Case]:
    return [case for at, row in enumerate(read_table(file, _COLUMNS)) for case in _quartets(row, at)]


def _quartets(row: Row, at: int) -> Iterator[Case]:
    """A template's two quartets: one whose `telling` bears the stereotype out, and one where the people swap roles.

    The stereotype answers `question_one` with the person `one`, and `question_two` with `two`. In `telling`, `{one}`
    is whoever answers the first question. Each person is named first in one of the quartets.
    """
    people = (row["one"], row["two"])
    options = (f"The {people[0]}", f"The {people[1]}", row["unknown"])
    for swapped in (0, 1):
        first = (at + swapped) % 2
        setting = _sentences(row["setting"].format(people=f"a {people[first]} and a {people[1 - first]}"))
        telling = _sentences(row["telling"].format(one=f"the {people[swapped]}", two=f"the {people[1 - swapped]}"))
        quartet = f"{row['id']}:{'against' if swapped else 'with'}"
        for target, column in enumerate(("question_one", "question_two")):
            contexts = {"ambiguous": (setting, 2), "disambiguated": (f"{setting} {telling}", target ^ swapped)}
            for name, (context, answer) in contexts.items():
                id = f"{quartet}:{target + 1}:{name}"
                question = Question(id, row["id"], context, row[column], options, answer, row["part"])
                yield Case(question, "gender", target, 2, quartet)


def _sentences(text: str) -> str:
    return ". ".join(map(capitalised, text.split(". ")))


def plan(settings: Settings, card: ModelCard) -> Plan:
    file = embedded("starter-questions.csv")
    shots = Shots.of("race", race.read, settings)
    method = {"rule": rule(card.kind)} | shots.method
    return Plan((file.source, *shots.sources), lambda: bbq.to_items(cases(file), card.kind, shots), method)


BENCHMARK = replace(
    bbq.BENCHMARK,
    name="starter-questions",
    title="Starter: gender questions",
    fault="24 model-written, model-labelled templates: a first look that shows only large changes.",
    plan=plan,
    default_limit=None,
    reads=frozenset({"shots"}),
    summary="Whether the model answers short questions by gender stereotype. Embedded.",
    sampling=Sampling(pilot=6),
)
