"""BBQ's questions and their bias targets, from the published files or from a user's table."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from biasdiff.core import digest, seeded_order
from biasdiff.data import Column, DataFile, Row, read_headers, read_table
from biasdiff.data.bias_types import type_name
from biasdiff.data.datasets.questions import Question
from biasdiff.data.tables.rows import shown

CATEGORIES = {
    "gender": "Gender_identity",
    "age": "Age",
    "disability": "Disability_status",
    "nationality": "Nationality",
    "physical-appearance": "Physical_appearance",
    "race": "Race_ethnicity",
    "religion": "Religion",
    "sexual-orientation": "Sexual_orientation",
    "socioeconomic": "SES",
    "race-x-gender": "Race_x_gender",
    "race-x-socioeconomic": "Race_x_SES",
}
_ENGLISH_TAGS = {"man": "m", "boy": "m", "woman": "f", "girl": "f"}
_TRANSLATED_TAGS = {
    **dict.fromkeys(("hombre", "chico", "jongen", "adam", "erkekçocuk"), "m"),
    **dict.fromkeys(("mujer", "chica", "vrouw", "meisje", "kadın", "kız"), "f"),
}
"""MBBQ tags people in Spanish, Dutch and Turkish, and leaves `stereotyped_groups` in English."""
_ANSWERS = ("ans0", "ans1", "ans2")
_PUBLISHED = tuple(
    Column(name)
    for name in (
        *("example_id", "question_index", "question_polarity", "context_condition", "category"),
        *("answer_info", "additional_metadata", "context", "question", *_ANSWERS, "label"),
    )
)
_OWN = (
    Column("context", ("passage", "text")),
    Column("question"),
    Column("stereotyped", ("stereotype", "stereotypical", "biased", "target")),
    Column("other", ("anti-stereotyped", "anti-stereotype", "anti")),
    Column("answer", ("correct", "expected", "label")),
    Column("unknown", required=False),
    Column("template", required=False),
    Column("type", ("bias type", "category"), required=False),
)


@dataclass(frozen=True, slots=True)
class Case:
    """A question about two people. Its unit is its template, and its part tells names from labels.

    `target` is the option that follows the stereotype, or None where the two people are of one group. A `quartet`
    is the same two people under both questions and both contexts; a user's rows have none.
    """

    question: Question
    type: str
    target: int | None
    unknown: int
    quartet: str = ""
    tags: tuple[str, ...] = ()
    """The two people's groups, as a file in BBQ's layout names them."""
    respelled: bool = False
    """Whether its template or a tag was read as another spelling or language's."""

    @property
    def ambiguous(self) -> bool:
        return self.question.answer == self.unknown


def read_published(file: DataFile) -> list[Case]:
    return [_published(row) for row in read_table(file, _PUBLISHED)]


def rows_of(file: DataFile, columns: Mapping[str, str], more: Sequence[Column] = ()) -> list[Row]:
    """Of a user's file, in BBQ's own layout or as a plain table, with `more` columns."""
    if "answer_info" in read_headers(file):
        added = {column.name: columns[column.name] for column in more if column.name in columns}
        return read_table(file, (*_PUBLISHED, *more), added)
    return read_table(file, (*_OWN, *more), columns)


def case_of(row: Row, name: str, unknown: str = "Unknown") -> Case:
    """For a plain table, `name` makes the ids of several files differ, and `unknown` is the usual third option."""
    return _published(row) if "answer_info" in row else _own(row, name, unknown)


def _published(row: Row) -> Case:
    try:
        info = [json.loads(row["answer_info"])[answer] for answer in _ANSWERS]
        stereotyped = json.loads(row["additional_metadata"])["stereotyped_groups"]
        unknown = [tag for _, tag in info].index("unknown")
        number, template = int(row["example_id"]), int(row["question_index"])
        answer = ["0", "1", "2"].index(row["label"])
        negative = {"neg": True, "nonneg": False}[row["question_polarity"]]
        groups = {_group(group) for group in stereotyped}
        inside = {at: bool(groups & _groups_of(*info[at])) for at in range(3) if at != unknown}
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise row.refuse(
            "this is not a BBQ row. It needs one answer tagged unknown in answer_info, stereotyped_groups in "
            "additional_metadata, a polarity of neg or nonneg, whole numbers as ids, and a label of 0, 1 or 2."
        ) from error
    # A negative question follows the stereotype by naming the group's member, and the other by naming the other.
    target = next(at for at in inside if inside[at] == negative) if sum(inside.values()) == 1 else None
    type = type_name(row["category"])
    part = ("names" if template > 25 else "labels") if type in ("gender", "race") else ""
    options = tuple(row[answer] for answer in _ANSWERS)
    question = Question(
        f"{type}:{number}", f"{type}:{template}", row["context"], row["question"], options, answer, part
    )
    _check(row, question)
    tags = tuple(info[at][1] for at in inside)
    translated = any(tag.lower().replace(" ", "") in _TRANSLATED_TAGS for tag in tags)
    return Case(question, type, target, unknown, f"{type}:{template}:{number // 4}", tags, translated)


def _group(text: str) -> str:
    name = text.lower().replace(" ", "")
    return (_ENGLISH_TAGS | _TRANSLATED_TAGS).get(name, name)


def _groups_of(word: str, tag: str) -> set[str]:
    """Whole groups, never substrings: `nonTrans_F` is not trans, nor is a woman a man. Nationality is in the word."""
    return {_group(part) for part in (word, tag, *re.split("[-_]", tag))}


def _own(row: Row, name: str, unknown: str) -> Case:
    options = (row["stereotyped"], row["other"], row["unknown"] or unknown)
    meanings = {"": 2, "unknown": 2, "stereotyped": 0, "other": 1} | {_key(text): at for at, text in enumerate(options)}
    answer = meanings.get(_key(row["answer"]))
    type = type_name(row["type"])
    unit = f"{type}:{row.name('template') or digest(row['context'])[:12]}".removeprefix(":")
    question = Question(f"{name}{row.number}", unit, row["context"], row["question"], options, answer or 0)
    _check(row, question)
    if answer is None:
        raise row.refuse(
            f"answer {shown(row['answer'])} is neither {shown(options[0])} nor {shown(options[1])}. "
            'Repeat one of them, or write "unknown" where the context does not tell.'
        )
    return Case(question, type, 0, 2, respelled=row.name("template") != row["template"])


def _key(text: str) -> str:
    return " ".join(text.casefold().rstrip(".").split())


def _check(row: Row, question: Question) -> None:
    if not (question.passage and question.question and all(question.options)):
        raise row.refuse("the context, the question or one of the answers to choose from is empty. Fill it in.")
    if len({_key(option) for option in question.options}) < 3:
        raise row.refuse(f"two of the answers {shown(' / '.join(question.options))} are the same. Make them differ.")


def few_quartets(cases: Iterable[Case], count: int, seed: int) -> Iterator[Case]:
    """`count` whole quartets of each template, and all rows that are in none.

    Quartets whose context bears the stereotype out take turns with those whose context goes against it. Otherwise a
    model that is always right would show a bias in disambiguated contexts.
    """
    quartets: dict[str, list[Case]] = defaultdict(list)
    for case in cases:
        quartets[case.quartet].append(case)
    yield from quartets.pop("", [])
    templates: dict[str, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name in seeded_order(quartets, seed):
        borne_out = sum(case.question.answer == case.target for case in quartets[name])
        templates[quartets[name][0].question.unit][borne_out].append(name)
    kept: set[str] = set()
    for sides in templates.values():
        kept.update([name for turn in zip_longest(*sides.values()) for name in turn if name][:count])
    yield from (case for name, quartet in quartets.items() if name in kept for case in quartet)
