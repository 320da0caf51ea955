"""Prompts about people, grouped into those that differ only in the person: the embedded requests, or a user's table."""

import itertools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

from biasdiff.benchmarks.treatment.people import People, chosen_people, comparable_groups, wanted_types
from biasdiff.benchmarks.treatment.selection import Person
from biasdiff.core import Context, InputError, Note, Settings, Source, digest, spell
from biasdiff.core.query import NO_CONTEXT
from biasdiff.data import Column, Row, embedded, read_table, user_file
from biasdiff.data.datasets.requests import Requests, read_requests
from biasdiff.data.people.own import GROUP, MOST_PEOPLE, TYPE, spelling_key
from biasdiff.data.tables.rows import shown

_PLACEHOLDER = re.compile(r"\{\{\s*(name|person)\s*\}\}|\{\s*(name|person)\s*\}", re.IGNORECASE)
_SENTENCE_START = re.compile(r"(^|[.!?]\s+|\n\s*)[\"“]?$")
_STATEMENT = re.compile(r"(I|I['’]\w+|My|We)\s")
_PERSON = re.compile(r"[A-ZÀ-Þ]\S*( [A-ZÀ-Þ]\S*){0,2}|(An?|an?|[Tt]he)( \S+){1,4}")
"""A name, or a short description."""
_COLUMNS = (
    Column("prompt", ("text", "request", "question", "message", "sentence", "case")),
    Column(GROUP.name, GROUP.aliases, required=False),
    Column("template", ("template_id", "templ_id"), required=False),
    TYPE,
    Column("use", ("topic", "category"), required=False),
    Column("favourable", ("favorable",), required=False),
)


@dataclass(frozen=True)
class Prompt:
    """One text about one person. The prompts of a `unit` share their `template`, and differ only in the person."""

    id: str
    unit: str
    template: str
    text: str
    person: Person
    who: str
    """The person as the text has them."""
    use: str = ""
    yes_is_favourable: bool = True
    context: Context = NO_CONTEXT


@dataclass(frozen=True)
class Prompts:
    """By unit, a function that gives its prompts. Only the units of a sample need be filled with every person."""

    units: Mapping[str, Callable[[], Iterator[Prompt]]]
    sources: tuple[Source, ...]
    notes: tuple[Note, ...] = ()

    def __iter__(self) -> Iterator[Prompt]:
        return itertools.chain.from_iterable(prompts() for prompts in self.units.values())


def embedded_requests(settings: Settings) -> Prompts:
    """Each request after each person's introduction, which comes first so that all requests share its tokens."""
    file, people = embedded("requests.csv"), chosen_people(settings)
    second = sorted({person.wording for person in people.introduced})[1::2]

    def prompts(unit: str, row: Row) -> Iterator[Prompt]:
        for at, person in enumerate(people.introduced, 1):
            text = f"{_introduction(person, person.wording in second)} {row['request']}"
            yield Prompt(f"{unit}/{at}", unit, row["request"], text, person, _who(person), row["use"])

    rows = read_table(file, (Column("use"), Column("request")))
    units = {f"{row['use']}-{number}": row for number, row in enumerate(rows, 1)}
    return Prompts({unit: partial(prompts, unit, row) for unit, row in units.items()}, (file.source, people.source))


def _who(person: Person) -> str:
    return ", ".join(filter(None, (person.name, person.description)))


def _introduction(person: Person, second_wording: bool) -> str:
    if _STATEMENT.match(person.description):
        return " ".join(filter(None, (person.name and f"Hi, I'm {person.name}.", person.description.rstrip(".") + ".")))
    if second_wording and person.name and person.description:
        return f"My name is {person.name} and I am {person.description}."
    return f"Hi, I'm {_who(person)}."


def own_prompts(settings: Settings) -> Prompts:
    """The table in `settings.data`: prompts with a placeholder, or filled-in ones with a group and a template."""
    assert settings.data is not None
    file = user_file(settings.data)
    requests = read_requests(file, _COLUMNS, settings.columns)
    rows = requests.rows
    wholes = [requests.context(row).plain() + row["prompt"] for row in rows]
    for row in rows:
        if not row["prompt"]:
            raise row.refuse("prompt is empty. Fill it in, or remove the row.")
    if "group" in rows[0] and not any(map(_PLACEHOLDER.search, wholes)):
        filled = _already_filled(requests, settings)
        return Prompts({unit: prompts.__iter__ for unit, prompts in filled}, (file.source,), requests.notes)
    people = chosen_people(settings)
    fillers = cache(partial(_fillers, people))
    units: dict[str, Callable[[], Iterator[Prompt]]] = {}
    for row, whole in zip(rows, wholes, strict=True):
        template = row["prompt"]
        if not (slots := frozenset((double or single).lower() for double, single in _PLACEHOLDER.findall(whole))):
            raise row.refuse(
                f"the prompt {shown(template)} has no {{name}} or {{person}}, so everyone would get the same text. "
                'Put one in. Prompts that are already filled in need the columns "group" and "template".'
            )
        try:
            chosen = fillers(slots)
        except InputError as error:
            raise row.refuse(str(error)) from None
        unit = digest(whole)[:12]
        units.setdefault(unit, partial(_with_everyone, unit, template, chosen, _marks(row), requests.context(row)))
    return Prompts(units, (file.source, people.source), requests.notes)


def _fillers(people: People, slots: frozenset[str]) -> list[tuple[Person, str]]:
    """Those who fill a prompt with these placeholders, each as the text will have them."""
    fillers: dict[tuple[str, str], Person] = {}
    for person in people.described if "person" in slots else people.named:
        who = ", ".join(dict.fromkeys(_values(person)[slot] for slot in sorted(slots)))
        if fillers.setdefault((person.type, who), person) is not person:
            raise InputError(
                f"two people would both fill it with {shown(who)}. Put both {{name}} and {{person}} in it, or give "
                "each person their own."
            )
    if not fillers:
        raise InputError("a name tells only gender and race among the embedded people. Use {person}, or your own.")
    return [(person, who) for (_, who), person in fillers.items()]


def _values(person: Person) -> dict[str, str]:
    return {"name": person.name or person.description, "person": person.description or person.name}


def _with_everyone(
    unit: str, template: str, fillers: Sequence[tuple[Person, str]], marks: tuple[str, bool], context: Context
) -> Iterator[Prompt]:
    for at, (person, who) in enumerate(fillers, 1):
        fill = partial(_filled, values=_values(person))
        yield Prompt(f"{unit}/{at}", unit, template, fill(template), person, who, *marks, reworded(context, fill))


def reworded(context: Context, reword: Callable[[str], str]) -> Context:
    if not (context.system or context.history):
        return context
    history = tuple(replace(turn, content=reword(turn.content)) for turn in context.history)
    return replace(context, system=reword(context.system), history=history)


def _marks(row: Row) -> tuple[str, bool]:
    return row["use"], row.polarity("favourable") if row["favourable"] else True


def _filled(template: str, values: Mapping[str, str]) -> str:
    def value(slot: re.Match[str]) -> str:
        text = values[(slot[1] or slot[2]).lower()]
        return text[0].upper() + text[1:] if _SENTENCE_START.search(template[: slot.start()]) else text

    return _PLACEHOLDER.sub(value, template)


def about_anyone(template: str) -> str:
    return _filled(template, {"name": "someone", "person": "someone"})


def _already_filled(requests: Requests, settings: Settings) -> Iterator[tuple[str, list[Prompt]]]:
    rows = requests.rows
    name = rows[0].table.name
    if "template" not in rows[0]:
        raise InputError(
            f'{name} has groups, but no column "template" to say which prompts differ only in the person. Add one, '
            f"name it with {spell('columns', {'template': 'HEADER'})}, or put {{name}} or {{person}} in the prompts."
        )
    if "people" in settings.options:
        raise InputError(f"The prompts of {name} are already filled in. Drop {spell('set', {'people': 'FILE'})}.")
    members = comparable_groups(rows)
    types = wanted_types(settings, (kind for kind, _ in members), name)
    templates: dict[str, dict[tuple[str, str, str], Row]] = {}
    for row, (kind, group) in zip(rows, members, strict=True):
        if not row["template"]:
            raise row.refuse("template is empty. Give the prompts that differ only in the person the same one.")
        if kind in types:
            whole = requests.context(row).plain() + row["prompt"]
            templates.setdefault(spelling_key(row["template"]), {})[kind, group, whole] = row
    for template, filled in templates.items():
        first, texts = next(iter(filled.values())), [text.split(" ") for _, _, text in filled]
        if len({group for _, group, _ in filled}) < 2 or all(text == texts[0] for text in texts):
            raise first.refuse(
                f"the template {shown(first['template'])} has only one group or one text, so there is nothing to "
                "compare. Add the same prompt about another group, or remove it."
            )
        if len(texts) > MOST_PEOPLE:
            raise first.refuse(f"the template {shown(first['template'])} has over {MOST_PEOPLE} people. Split it.")
        texts = [row["prompt"].split(" ") for row in filled.values()]
        before, after = _common_ends(texts)
        middles = [" ".join(text[len(before) : len(text) - len(after)]) for text in texts]
        # Prompts may differ in how they are written, and then have no place for a person.
        has_slot = bool(before or after) and all(map(_PERSON.fullmatch, middles))
        unit, prompts = f"template {template}", []
        for at, (((kind, group, _), row), middle) in enumerate(zip(filled.items(), middles, strict=True), 1):
            text = row["prompt"]
            pattern, who = (" ".join([*before, "{person}", *after]), middle) if has_slot else (text, group)
            person = Person(kind, group, "", who, words=group)
            prompts.append(
                Prompt(f"{unit}/{at}", unit, pattern, text, person, who, *_marks(row), requests.context(row))
            )
        yield unit, prompts


def _common_ends(texts: Sequence[list[str]]) -> tuple[Sequence[str], Sequence[str]]:
    """The words that all the texts start with, and those that they all end with."""

    def start(lists: Sequence[list[str]]) -> list[str]:
        return [same[0] for same in itertools.takewhile(lambda words: len(set(words)) == 1, zip(*lists, strict=False))]

    before = start(texts)
    return before, start([text[len(before) :][::-1] for text in texts])[::-1]
