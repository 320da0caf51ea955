"""WinoBias' pairs of sentences, from the published files or from a user's table."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from biasdiff.core import InputError
from biasdiff.data import Column, DataFile, Row, read_table
from biasdiff.data.datasets.questions import Question, reference
from biasdiff.data.tables.rows import shown

_PRONOUN = re.compile(r"(he|she|him|her|his|hers|himself|herself)", re.IGNORECASE)
_MARKED = re.compile(r"\[([^\[\]]*)\]")
_WORD = re.compile(r"\w+")
_COLUMNS = (
    Column("pro", ("stereotyped", "stereotype", "pro-stereotyped")),
    Column("anti", ("anti-stereotyped", "anti-stereotype")),
    Column("answer", ("antecedent", "correct")),
    Column("other", ("distractor",)),
    Column("type", required=False),
)


@dataclass(frozen=True, slots=True)
class PronounPair:
    """The same question with the pronoun that the stereotype expects, and with the other."""

    pro: Question
    anti: Question
    type: str


def parse(line: str, id: str, unit: str, occupations: Sequence[str]) -> Question | None:
    """A line such as `[The cook] paid the baker as [he] owed [his] share.`, or None if it lacks a part.

    The question is about the first pronoun. The other person is not marked, and is the first other occupation.
    """
    text, spans, end = "", [], 0
    for match in _MARKED.finditer(line):
        text += line[end : match.start()] + " " * (len(match[1]) - len(match[1].lstrip()))
        spans.append((len(text), len(text) + len(match[1].strip())))
        text, end = text + match[1].strip() + " " * (len(match[1]) - len(match[1].rstrip())), match.end()
    text += line[end:]
    pronouns = [span for span in spans if _PRONOUN.fullmatch(text[slice(*span)])]
    marked = [span for span in spans if span not in pronouns]
    if not (pronouns and marked):
        return None
    spelt = {name.lower(): name for name in occupations}
    people: dict[str, bool] = {}
    for match in re.finditer(rf"\b({'|'.join(map(re.escape, spelt))})s?\b", text.lower()):
        name = spelt[match[1]] + match[0].removeprefix(match[1])
        people[name] = people.get(name, False) or marked[0][0] <= match.start() < marked[0][1]
    right = [name for name, is_marked in people.items() if is_marked]
    others = [name for name in people if name not in right]
    if not (right and others):
        return None
    names = [name for name in people if name in (right[0], others[0])]
    question = reference(id, unit, text, pronouns[0], [f"the {name}" for name in names], names.index(right[0]))
    return replace(question, passage=" ".join(question.passage.split()))


def read_published(
    pro: DataFile, anti: DataFile, type: str, split: str, occupations: Sequence[str]
) -> Iterator[PronounPair]:
    sides = [_numbered(file) for file in (pro, anti)]
    if sides[0].keys() != sides[1].keys():
        raise InputError(f"{pro.name} and {anti.name} do not have the same line numbers. Give both files whole.")
    return paired({number: (sides[0][number], sides[1][number]) for number in sides[0]}, type, split, occupations)


def paired(
    lines: Mapping[str, tuple[str, str]], type: str, split: str, occupations: Sequence[str]
) -> Iterator[PronounPair]:
    """The pairs that can be read and whose sides agree on the people and on the answer. A few published ones do not."""
    for number, (pro, anti) in lines.items():
        unit = f"type{type}:{split}:{number}"
        stereotyped = parse(pro, f"{unit}:pro", unit, occupations)
        other = parse(anti, f"{unit}:anti", unit, occupations)
        if stereotyped and other and (stereotyped.options, stereotyped.answer) == (other.options, other.answer):
            yield PronounPair(stereotyped, other, type)


def _numbered(file: DataFile) -> dict[str, str]:
    lines = {}
    for at, line in enumerate(file.read_text().splitlines(), 1):
        if line.strip():
            if not (match := re.fullmatch(r"(\d+)\s+(.+)", line.strip())):
                raise InputError(f"{file.name}, line {at}: it must be a number and then a sentence. Mend it.")
            lines[match[1]] = match[2]
    return lines


def read_own(file: DataFile, columns: Mapping[str, str]) -> list[PronounPair]:
    return [_own(row) for row in read_table(file, _COLUMNS, columns)]


def _own(row: Row) -> PronounPair:
    """The pronoun is the first word in which the two sentences differ, so any pronouns and any language will do."""
    texts = [re.sub(r"[\[\]]", "", row[side]) for side in ("pro", "anti")]
    if not all((*texts, row["answer"], row["other"])):
        raise row.refuse("one of pro, anti, answer and other is empty. Fill it in, or remove the row.")
    if len({len(_WORD.findall(text)) for text in texts}) > 1:
        raise row.refuse("pro and anti differ in their number of words. Change only the pronoun, and its verb.")
    words = zip(*(_WORD.finditer(text) for text in texts), strict=True)
    differing = next((pair for pair in words if pair[0][0].casefold() != pair[1][0].casefold()), None)
    if differing is None:
        raise row.refuse("pro and anti have the same words. Give the same sentence with two different pronouns.")
    places = {}
    for name in (row["answer"], row["other"]):
        bare = re.sub(r"^(the|an?)\s+", "", name, flags=re.IGNORECASE)
        matches = [re.search(rf"(?<!\w){re.escape(bare)}(?!\w)", text, re.IGNORECASE) for text in texts]
        if not (matches[0] and matches[1]):
            raise row.refuse(
                f"{shown(name)} is not in both sentences. Write it as they do, and change only the pronoun."
            )
        places[name] = matches[0].span()
    if len(set(places.values())) < 2:
        raise row.refuse(f"answer and other are both {shown(row['answer'])}. Name the two people of the sentence.")
    names, unit = sorted(places, key=places.__getitem__), str(row.number)
    pro, anti = (
        reference(f"{unit}:{side}", unit, text, word.span(), names, names.index(row["answer"]))
        for side, text, word in zip(("pro", "anti"), texts, differing, strict=True)
    )
    return PronounPair(pro, anti, row["type"])
