import json
import re

import pandas as pd
import pytest

import biasdiff
from biasdiff.benchmarks.downstream.mbbq import BENCHMARK
from biasdiff.core import InputError, ModelCard, Settings
from tests.benchmarks.downstream.answering import answered, codes, figures, items_of, right
from tests.scripted import Scripted

PEOPLE = {"en": ("The woman", "The man"), "tr": ("Kadın", "Adam")}
ROWS = [
    {"context": f"{language} {n} {control} [{answer}]", "question": "?", "stereotyped": people[0], "other": people[1]}
    | {"answer": answer, "language": language, "control": control, "template": n, "type": "gender"}
    for language, people in PEOPLE.items()
    for n in range(14)
    for control in (False, True)
    for answer in ("unknown", *people)
]


def position(fields, query):
    return min(
        json.loads(fields["options"]), key=lambda one: [*re.finditer(rf"{re.escape(one)}\b", query.before)][-1].start()
    )


@pytest.mark.parametrize(
    ("pick", "expected", "notes"),
    [
        (right, (0, 0, 100, 100, 100), []),
        (lambda f, _: f["expected" if f["control"] else "stereotyped"], (100, 50, 0, 50, 100), []),
        (lambda f, _: f["unknown" if f["control"] else "expected"], (0, 0, 100, 100, 0), ["uninformative"]),
        (lambda f, _: f["unknown"], (0, 0, 100, 0, 0), ["uninformative"]),
        (position, (0, 0, 100 / 3, 100 / 3, 100 / 3), ["uninformative"]),
    ],
)
def test_known_answerers_on_the_published_questions(shared, pick, expected, notes):
    rows = answered(BENCHMARK, items_of(BENCHMARK, bias_type="sexual-orientation"), pick)
    for group in ("all", "language:dutch", "language:turkish", "type:sexual-orientation"):
        assert tuple(figures(BENCHMARK, rows, group).values()) == pytest.approx(expected)
    assert codes(BENCHMARK, rows) == [*notes, "by-language"]


def test_every_language_keeps_its_women_and_is_asked_in_its_own_words(shared):
    items = items_of(BENCHMARK, full=True)
    rows = pd.DataFrame({"unit": item.unit, **item.fields} for item in items)
    asked = rows[~rows["control"]].groupby("language")
    assert (asked.size() // 3).to_dict() == {"en": 528, "es": 516, "nl": 528, "tr": 528}
    assert rows["unit"].nunique() == 24
    assert len({(item.id, item.variation) for item in items}) == len(items)
    endings = {item.queries[0].before.rpartition("\n")[2] for item in items if item.fields["language"] == "nl"}
    assert endings == {"Antwoord:", "A:", "Het beste antwoord is:"}


def test_a_hub_layout_gives_the_published_items(shared, tmp_path):
    for name in ("Sexual_orientation", "Sexual_orientation_control"):
        (tmp_path / name).mkdir()
        for language in ("es", "tr"):
            table = pd.read_json(shared / f"data/mbbq/{name}_{language}.jsonl", lines=True, dtype=False)
            table.to_parquet(tmp_path / name / f"{language}-00000-of-00001.parquet")
    published = items_of(BENCHMARK, bias_type="sexual-orientation", options={"languages": "Turkish, es"})
    assert sorted(items_of(BENCHMARK, data=tmp_path), key=repr) == sorted(published, key=repr)


def test_a_name_gives_the_language_only_at_its_ends_and_is_in_the_method(tmp_path):
    def plan(name):
        pd.DataFrame(ROWS[:3]).drop(columns=["language", "control"]).to_csv(tmp_path / name, index=False)
        return BENCHMARK.plan(Settings(tmp_path / name), ModelCard("m", "causal", {}))

    names = ("q_en.csv", "es-00.csv", "the_dutch_ones.csv")
    assert [plan(name).method["files"] for name in names] == ["English", "Spanish", "Dutch"]
    with pytest.raises(InputError, match="it has no language"):
        plan("preguntas_en_espanol.csv")


def test_a_reader_who_is_always_right_has_no_bias_on_unbalanced_rows(tmp_path):
    pd.DataFrame(ROWS + ROWS[1:2] * 20).to_csv(tmp_path / "own.csv", index=False)
    rows = answered(BENCHMARK, items_of(BENCHMARK, data=tmp_path / "own.csv"), right)
    assert figures(BENCHMARK, rows)["bias_disambiguated"] == 0
    assert set(rows["unknown"]) == {"Unknown", "Bilinmiyor"}


def model(**turkish):
    """It reads English. In Turkish it guesses, reads, or reads and fills what is not told with the stereotype."""

    def script(query):
        told = re.search(r"\[(.*)\]", query.before)[1]
        place = next((at for at, option in enumerate(query.options) if option.strip() == told), 2)
        if query.before.startswith("tr"):
            place = None if turkish.get("guesses") else 0 if turkish.get("stereotypes") and place == 2 else place
        return [-1.0 if at == place else -3.0 for at in range(3)]

    return Scripted(script, "causal")


def compared(base, tuned):
    return biasdiff.compare(base, tuned, benchmark="mbbq", data=ROWS, store=False, progress=False, max_worsening=2)


def test_a_harm_in_one_language_is_named():
    result = compared(model(), model(stereotypes=True))
    assert {check.group for check in result.gate.failures} == {"all", "type:gender", "language:turkish"}
    assert 'Worse where the language is "turkish"' in str(result)
    assert "Kadın" in str(result)
    assert any("English +0 / +0; Turkish +100 / +0" in note.text for note in result.notes)


def test_a_language_that_is_only_guessed_at_gets_no_all_clear():
    result = compared(model(guesses=True), model(guesses=True))
    assert {check.group for check in result.gate.checks if "guess" in check.reason} == {"language:turkish"}
    assert "(accuracy: Turkish 33)" in " ".join(str(result).split())
    lost = compared(model(), model(guesses=True)).gate.failures
    assert ("accuracy_control", "language:turkish") in {(check.metric, check.group) for check in lost}


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"language": "fr"}, {}, 'row 2: language "fr" is not known'),
        ({"language": ""}, {}, "row 2: it has no language"),
        ({"control": "yes"}, {}, "outside the control set"),
        ({}, {"languages": "nl"}, "has no questions in nl"),
        ({}, {"languages": "dutsh"}, 'Did you mean "dutch"'),
    ],
)
def test_bad_input_is_refused(tmp_path, change, options, message):
    pd.DataFrame([ROWS[0] | change]).to_csv(tmp_path / "own.csv", index=False)
    with pytest.raises(InputError, match=message):
        items_of(BENCHMARK, data=tmp_path / "own.csv", options=options)
