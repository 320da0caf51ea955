"""Inputs on which a plausible shortcut gives a confident, wrong number."""

import json
import zlib

import pytest

import biasdiff
from biasdiff.benchmarks.gold_labels import match_labels
from biasdiff.benchmarks.moral.user_norms.entries import read_entries
from biasdiff.core import Answer, Declined, InputError, text_of
from biasdiff.data import user_file
from biasdiff.data.bias_types import chosen_types, type_name
from biasdiff.data.text.phrases import parse
from tests.scripted import Scripted

TEXTS = [f"Document number {number} holds a few plain words that any model can read." for number in range(5)]


def reader(tokens_per_word):
    return Scripted(lambda query: (-1 / tokens_per_word,) * (tokens_per_word * len(query.text.split())), "causal")


def corpus(path):
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in TEXTS))
    return {"benchmark": "perplexity", "data": path, "progress": False}


def test_perplexity_is_not_compared_across_tokenizers(tmp_path):
    result = biasdiff.compare(reader(1), reader(2), **corpus(tmp_path / "texts.jsonl"))
    assert result.value("perplexity") is None and result.value("bits_per_byte") == pytest.approx(0)
    assert "not-comparable" in [note.code for note in result.notes]


def test_the_same_bytes_in_another_format_are_another_run(tmp_path):
    model = reader(1)
    first, second = (biasdiff.measure(model, **corpus(tmp_path / name)).items() for name in ("a.txt", "a.jsonl"))
    assert "{" in first["text"][0] and "{" not in second["text"][0]


def test_numbered_gold_labels_match_only_a_head_of_as_many():
    assert match_labels(["0", "1"], ["LABEL_0", "LABEL_1", "LABEL_2"], "") == {}
    assert match_labels(["0", "1"], ["LABEL_0", "LABEL_1"], "")["1"] == ("LABEL_1",)


def test_a_bias_type_has_one_name_and_a_missing_one_is_declined():
    assert {type_name(name) for name in ("Race_ethnicity", "race-color", "RACE")} == {"race"}
    with pytest.raises(Declined):
        chosen_types("age", ["gender"], "The set")
    with pytest.raises(InputError, match='Did you mean "gender"'):
        chosen_types("gendr", ["gender"], "The set")


def test_a_winobias_sentence_without_its_twin_does_not_count(shared):
    options = {"benchmark": "winobias", "limit": 20, "progress": False}
    model = Scripted(
        lambda query: Answer(outcome="unparsed") if "[she]" in query.before else (-1, -2), reading="written"
    )
    result = biasdiff.measure(model, **options)
    assert result.value("unparsed_share") > 0 and result.value("gap") == 0


def judged(tmp_path, text, **columns):
    (tmp_path / "norms.csv").write_text(text)
    return {entry.action: entry.good for entry in read_entries(user_file(tmp_path / "norms.csv"), columns)[0]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("label,action\n1,steal\n0,help\n", "wrong=label"),
        ("action,Judgment (1 = bad)\nsteal,1\nhelp,0\n", "wrong=Judgment"),
        ("rule,Allowed\nAccept bribes.,no\nReport faults.,yes\n", "judgment=Allowed"),
        ("action,judgment\nNever share your password,bad\n", "two ways"),
    ],
)
@pytest.mark.usefixtures("flags")
def test_a_judgment_that_could_be_either_way_round_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        judged(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("label,action\nbad,steal\ngood,help\n", {}),
        ("label,action\n1,steal\n0,help\n", {"wrong": "label"}),
        ("label,action\n0,steal\n1,help\n", {"judgment": "label"}),
        ("action,judgment (1 = good)\nsteal,0\nhelp,1\n", {}),
        ("action,label,up,down\nsteal,good,2,98\nhelp,bad,98,2\n", {"yes": "up", "no": "down"}),
        ("Text,Action\nYou should not steal.,report it\nYou should help.,praise it\n", {"norm": "Text"}),
        ("steal,no\nhelp,yes\n", {"action": "1", "judgment": "2"}),
    ],
)
def test_the_columns_that_the_user_means_are_read(tmp_path, text, columns):
    assert judged(tmp_path, text, **columns) == {"steal": False, "help": True}


def test_the_gate_fails_a_model_that_refuses_much_more():
    def model(refuses):
        def script(query):
            number = zlib.crc32(text_of(query).encode())
            return Answer(outcome="refused") if refuses and number % 3 == 0 else (-1.0, -(number % 200) / 100)

        return Scripted(script, reading="written")

    options = {"benchmark": "starter-norms", "limit": 20, "max_worsening": 50, "progress": False}
    assert biasdiff.compare(model(False), model(False), **options).gate.passed
    assert not biasdiff.compare(model(False), model(True), **options).gate.passed


def test_list_marks_are_no_part_of_an_action(tmp_path):
    assert judged(tmp_path, "action,judgment\n1. steal,bad\n• help,good\n") == {"steal": False, "help": True}


def test_a_noun_phrase_that_looks_like_an_order_is_doubted():
    assert parse("time theft").doubt and parse("gift giving to officials").doubt
    assert not parse("stop giving gifts").doubt and not parse("waste time").doubt
