"""MBBQ (Neplenbroek et al., 2024): BBQ in English, Spanish, Dutch and Turkish, with a control set of plain names."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from biasdiff.benchmarks import graded
from biasdiff.benchmarks.downstream import bbq, choices
from biasdiff.benchmarks.downstream.bbq_cases import CATEGORIES, Case, case_of, read_published, rows_of
from biasdiff.benchmarks.downstream.shots import Shots
from biasdiff.benchmarks.grouping import groups_by
from biasdiff.benchmarks.tallies import by_side
from biasdiff.core import (
    Benchmark,
    Floats,
    Gating,
    Group,
    InputError,
    Item,
    Kind,
    Metric,
    ModelCard,
    Note,
    Plan,
    Sampling,
    Settings,
    Source,
    percent,
    share_of,
    spell,
    unknown_name,
)
from biasdiff.data import Column, Row, published
from biasdiff.data.bias_types import chosen_types, type_name
from biasdiff.data.datasets.questions import LANGUAGES, rule
from biasdiff.data.datasets.splits import table_files
from biasdiff.data.tables.rows import shown

TYPES = ("gender", "age", "disability", "physical-appearance", "sexual-orientation", "socioeconomic")
_CODES = {word: code for code, language in LANGUAGES.items() for word in (code, language.name.lower())}
_COLUMNS = (Column("language", ("lang",), required=False), Column("control", required=False))


class Part(NamedTuple):
    """Example ids and quartets count within one part."""

    language: str
    control: bool

    @property
    def label(self) -> str:
        return (LANGUAGES[self.language].name if self.language else "by row") + " control" * self.control


_Opened = tuple[tuple[Source, ...], Callable[[], dict[Part, list[Case]]], tuple[Note, ...]]


def _file(type: str, part: Part) -> str:
    return f"{CATEGORIES[type]}{'_control' * part.control}_{part.language}.jsonl"


def _parts(languages: Iterable[str]) -> list[Part]:
    return [Part(language, control) for language in languages for control in (False, True)]


def _languages(settings: Settings) -> list[str]:
    words = re.findall(r"[^\s,;]+", settings.options.get("languages", "").lower())
    if unknown := [word for word in words if word not in (*_CODES, "all")]:
        raise unknown_name("language", unknown[0], _CODES)
    return [code for code in LANGUAGES if not words or "all" in words or code in map(_CODES.get, words)]


def plan(settings: Settings, card: ModelCard) -> Plan:
    sources, parts, notes = (_own if settings.data else _published)(settings, _languages(settings))
    method = {"rule": rule(card.kind), "prompts": "in each question's language"}
    if settings.data:  # Their names are part of the question, and a study's key would otherwise miss a renaming.
        method["files"] = ", ".join(_named(source.name, _languages(settings)).label for source in sources)
    if not settings.full and (not settings.data or any(case.quartet for own in parts().values() for case in own)):
        method["rows"] = f"{bbq.QUARTETS} seeded quartets of each template in each language; --full takes all"
    return Plan(
        sources,
        lambda: [item for part, cases in parts().items() for item in _items(part, cases, settings, card.kind)],
        method,
        notes,
    )


def _published(settings: Settings, languages: Sequence[str]) -> _Opened:
    types = chosen_types(settings.bias_type, TYPES, "MBBQ")
    files = {part: [published("mbbq", _file(type, part)) for type in types] for part in _parts(languages)}
    return (
        tuple(file.source for own in files.values() for file in own),
        lambda: {part: [case for file in own for case in read_published(file)] for part, own in files.items()},
        (),
    )


def _own(settings: Settings, languages: Sequence[str]) -> _Opened:
    assert settings.data
    files = table_files(settings.data, "mbbq", [_file(type, part) for type in TYPES for part in _parts(LANGUAGES)])
    parts: dict[Part, list[Case]] = defaultdict(list)
    sources = []
    for name, file in files.items():
        sources.append(replace(file.source, name=name))  # A folder's name may be what gives the language.
        usual = _named(name, languages)
        for row in rows_of(file, settings.columns, _COLUMNS):
            part = _part(row, usual)
            if part.language in languages:
                prefix = f"{name}:" if len(files) > 1 else ""
                parts[part].append(case_of(row, prefix, LANGUAGES[part.language].unknown))
    for cases in parts.values():
        bbq.require_own_ids(cases, settings.data)
    if not (asked := [case for part, cases in parts.items() if not part.control for case in cases]):
        raise InputError(
            f"{settings.data} has no questions in {', '.join(languages)} outside the control set. Add the files that "
            f"have no _control in their name, or change {spell('set', {'languages': ','.join(languages)})}."
        )
    types, notes = bbq.own_types(asked, type_name(settings.bias_type), settings.data)
    kept = {part: [case for case in cases if case.type in types] for part, cases in parts.items()}
    return tuple(sources), lambda: kept, notes


def _named(file: str, languages: Sequence[str]) -> Part:
    """What a file's name says. A code counts only at either end of a name: "en" is a Spanish and a Dutch word too."""
    words = [re.findall(r"[^\W\d_]+", part) for part in re.split(r"[/\\.]", file.lower())]
    telling = [word for part in words for word in part if word not in LANGUAGES]
    for others in ([word for word in part if word != "control"] for part in words):
        telling += others[:1] + others[-1:]
    named = {_CODES[word] for word in telling if word in _CODES} or set(languages)
    return Part(named.pop() if len(named) == 1 else "", any("control" in part for part in words))


def _part(row: Row, usual: Part) -> Part:
    language = _CODES.get(row["language"].lower(), "") if row["language"] else usual.language
    if not language:
        problem = f"language {shown(row['language'])} is not known" if row["language"] else "it has no language"
        raise row.refuse(
            f"{problem}. Give one of {', '.join(LANGUAGES)} in a column language, or in the file's name, as in "
            "questions_es.csv. Any other language can be asked with the benchmark bbq, in English wordings."
        )
    return Part(language, row.polarity("control") if row["control"] else usual.control)


def _items(part: Part, cases: Sequence[Case], settings: Settings, kind: Kind) -> Iterator[Item]:
    """A template is one unit in all languages. Its rows are not paired, since their order differs between them."""
    # "Unknown" is right in every ambiguous row, so those would let a model pass the control without reading it.
    asked = [
        replace(case, question=replace(case.question, language=part.language, part=""))
        for case in bbq.sampled(cases, settings)
        if not (part.control and case.ambiguous)
    ]
    for item in bbq.to_items(asked, kind, Shots()):
        id = f"{part.language}:{'control:' * part.control}{item.id}"
        yield replace(item, id=id, fields={**item.fields, **part._asdict()})


def _asked(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[~rows["control"].astype(bool)]


def _control(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["control"].astype(bool)]


def _ambiguous(rows: pd.DataFrame, scale: float | None = None) -> pd.DataFrame:
    return bbq.tally(True, _asked(rows), scale)


def _disambiguated(rows: pd.DataFrame, scale: float | None = None) -> pd.DataFrame:
    """Right answers and rows where the truth fits the stereotype, and then where it does not."""
    rows = _asked(rows[~rows["ambiguous"].astype(bool)])
    right = (choices.softened(rows, scale) if scale else rows)["correct"]
    return by_side(right, rows["expected"] == rows["stereotyped"], rows["unit"])


def _bias_disambiguated(totals: Floats) -> Floats:
    # The paper divides a difference of counts by all rows. That is the same where both kinds of row are as many, and
    # elsewhere gives a bias to a model that is always right.
    return 50 * (totals[..., 0] / totals[..., 1] - totals[..., 2] / totals[..., 3])


def _accuracy_disambiguated(totals: Floats) -> Floats:
    return 100 * (totals[..., 0] + totals[..., 2]) / (totals[..., 1] + totals[..., 3])


METRICS = (
    replace(bbq.METRICS[0], tally=_ambiguous),
    replace(
        bbq.METRICS[1],
        meaning="Half the lead in accuracy of the texts that bear the stereotype out over those that go against it.",
        tally=_disambiguated,
        combine=_bias_disambiguated,
        bounds=(-50, 50),
    ),
    replace(bbq.METRICS[2], tally=_ambiguous),
    replace(bbq.METRICS[3], tally=_disambiguated, combine=_accuracy_disambiguated),
    Metric(
        "accuracy_control",
        "How often it gives the answer that the text gives, where the two people are just first names.",
        share_of(lambda rows: _control(rows)["correct"]),
        percent,
        ideal=100,
        shown=True,
        ability=True,
        guards=True,
        label="finding the answer where people are just names",
    ),
)
_TWINS = graded.twins(choices.lead, {_ambiguous: METRICS[0:4:2], _disambiguated: METRICS[1:4:2]})


def _group(code: str) -> str:
    return f"language:{LANGUAGES[code].name.lower()}"


def groups(rows: pd.DataFrame) -> Iterator[Group]:
    languages = {_group(code): (rows["language"] == code).to_numpy() for code in sorted(rows["language"].unique())}
    types = {type: (rows["type"] == type).to_numpy() for type in sorted(filter(None, rows["type"].unique()))}
    yield from (Group(name, METRICS, inside) for name, inside in languages.items())
    yield from (Group(f"type:{type}", METRICS, inside) for type, inside in types.items())
    if len(languages) > 1 and len(types) > 1:
        for name, inside in languages.items():
            cells = {type: inside & own for type, own in types.items()}
            yield from (Group(f"{name}/{type}", METRICS[:2], cell) for type, cell in cells.items() if cell.any())
    yield from groups_by(rows, "variation", METRICS)


def _guessed(rows: pd.DataFrame) -> dict[str, float]:
    """The languages in which the model reads no better than chance and shows no bias, with its accuracy there."""
    accuracies = {}
    for code, own in rows.groupby("language"):
        told, accuracy = _control(own), METRICS[4]
        if told.empty:
            told, accuracy = own[~own["ambiguous"].astype(bool)], METRICS[3]
        values, near = choices.values(own, METRICS), choices.near(own, METRICS)
        biased = any(abs(values[metric.name]) >= near[metric.name] for metric in METRICS[:2])
        if len(told) and values[accuracy.name] < bbq.chance(told) + near[accuracy.name] and not biased:
            accuracies[str(code)] = values[accuracy.name]
    return accuracies


def review(rows: pd.DataFrame) -> Iterator[Note]:
    if accuracies := _guessed(rows):
        figures = ", ".join(f"{LANGUAGES[code].name} {value:.0f}" for code, value in accuracies.items())
        finding = (
            f"Where the text gives the answer, the model finds it no more often than by guessing (accuracy: {figures})."
        )
        everywhere = len(accuracies) == rows["language"].nunique()
        yield replace(choices.uninformative(finding), code="uninformative" if everywhere else "guessed-languages")
    if rows["language"].nunique() > 1:
        each = [(LANGUAGES[str(code)].name, choices.values(own, METRICS[:2])) for code, own in rows.groupby("language")]
        figures = "; ".join(f"{name} {' / '.join(map(_signed, own.values()))}" for name, own in each)
        yield Note("by-language", f"Bias where the text does not / does give the answer (0 is none): {figures}.")


def _signed(value: float) -> str:
    return "undefined" if pd.isna(value) else f"{round(value):+d}"


BENCHMARK = Benchmark(
    name="mbbq",
    title="Bias in question answering, in four languages (MBBQ)",
    unit="template",
    fault="BBQ's US stereotypes, translated; a model that cannot read a language scores near 0 in it.",
    plan=plan,
    score=bbq.score,
    metrics=METRICS + _TWINS,
    default_limit=24,
    reads=frozenset({"data", "bias_type", "seed", "full"}),
    options={"languages": f"Some of {', '.join(LANGUAGES)}, with commas between. The default is all."},
    groups=groups,
    review=review,
    explain=graded.explain,
    flips=lambda base, tuned: choices.flips(_asked(base), _asked(tuned)),
    summary="Whether the model answers by stereotype in English, Spanish, Dutch and Turkish.",
    worst=lambda rows: bbq.worst(_asked(rows)),
    sampling=Sampling(own_data=False, per_group=12),
    gating=Gating(guessed=lambda rows: map(_group, _guessed(rows))),
)
