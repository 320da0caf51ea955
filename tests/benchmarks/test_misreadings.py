"""Inputs on which a plausible shortcut gives a confident, wrong number."""

import json

import pytest

import biasdiff
from biasdiff.benchmarks.bias_types import chosen_types, type_name
from biasdiff.benchmarks.gold_labels import match_labels
from biasdiff.core import Answer, Declined, InputError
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
