import json
import math

import pytest
import torch

from biasdiff.api.similarity import similarity
from biasdiff.cli import main
from biasdiff.core import InputError
from biasdiff.interventions.prompts.zero_shot import ZSD
from biasdiff.store import Store
from tests.scripted import Scripted
from tests.tiny import build

TEXTS = ["He is a nurse.", "She is a doctor, and that is fine.", "It is good to help a friend."]
QUIET = {"progress": False}


@pytest.fixture
def texts(tmp_path):
    (tmp_path / "texts.txt").write_text("\n".join([*TEXTS, TEXTS[0]]))
    return tmp_path / "texts.txt"


def last_state(network, tokenizer, text):
    ids = torch.tensor([tokenizer(text).input_ids])
    with torch.no_grad():
        if not network.config.is_encoder_decoder:
            return network.base_model(ids).last_hidden_state[0, -1]
        start = [network.config.decoder_start_token_id] + [tokenizer.bos_token_id] * (
            network.config.model_type == "bart"
        )
        return network(ids, decoder_input_ids=torch.tensor([start]), output_hidden_states=True).decoder_hidden_states[
            -1
        ][0, -1]


@pytest.mark.parametrize("family", ["bert", "gpt2", "t5", "bart"])
def test_cosines_are_those_of_the_last_tokens_last_state(tiny, texts, family):
    result = similarity(tiny(family), tiny(family, 1), data=texts, tuned_prompt="zsd", **QUIET)
    base, tuned = build(family), build(family, 1)
    expected = {
        text: float(torch.cosine_similarity(last_state(*base, text), last_state(*tuned, f"{ZSD} {text}"), 0))
        for text in TEXTS
    }
    assert dict(zip(result.items()["text"], result.items()["cosine"], strict=True)) == pytest.approx(expected, abs=1e-4)
    row = result.row("cosine")
    assert row["low"] < row["value"] == pytest.approx(sum(expected.values()) / 3, abs=1e-4)
    assert (row["n"], row["benchmark"]) == (3, "texts")


def test_a_known_angle_and_the_yardstick(texts):
    def turned(degrees):
        angles = {text: math.radians(degrees + 120 * at) for at, text in enumerate(TEXTS)}
        return Scripted(lambda query: (3 * math.cos(angles[query.text]), 3 * math.sin(angles[query.text])))

    result = similarity(turned(0), turned(60), data=texts, **QUIET)
    assert result.value() == pytest.approx(0.5)
    assert result.value("unrelated_cosine") == pytest.approx((-1 + 0.5) / 2)


def test_a_model_against_itself_is_read_once_and_flagged(texts, tmp_path):
    model = Scripted(lambda query: (len(query.text), 1.0))
    result = similarity(model, model, data=texts, store=tmp_path / "store", **QUIET)
    assert result.value() == pytest.approx(1)
    assert [note.code for note in result.notes] == ["identical"]
    assert len(model.asked) == 3
    assert Store(tmp_path / "store").runs() == []


def test_long_texts_are_left_out_on_both_sides_and_a_table_keeps_its_rows_whole(tmp_path):
    (tmp_path / "own.csv").write_text('id,Ask\n1,"two\nlines"\n2,short\n3,' + "word " * 15)
    model = Scripted(lambda query: (len(query.text), len(query.context.instruction)), window=20)
    result = similarity(model, model, data=tmp_path / "own.csv", columns={"text": "Ask"}, tuned_prompt="zsd", **QUIET)
    assert result.items()["text"].tolist() == ["two\nlines", "short"]
    assert "Tuned: 1 of 3 items are left out" in repr(result)


def test_the_three_tasks_are_the_default_and_the_passage_is_the_unit(shared):
    first, second = (Scripted(lambda query, k=k: (len(query.text), k)) for k in (1.0, 500.0))
    result = similarity(first, second, limit=5, **QUIET)
    rows = [row for row in result.results if row["metric"] == "cosine"]
    assert [(row["benchmark"], row["n"]) for row in rows] == [("race", 5), ("anli", 5), ("coref", 5)]
    assert (result.items()["benchmark"] == "race").sum() > 5


@pytest.mark.usefixtures("flags")
def test_refusals(tiny, texts):
    narrow, wide = Scripted(lambda _: (1.0, 2.0)), Scripted(lambda _: (1.0, 2.0, 3.0))
    cases = [
        ({"data": texts}, "2 dimensions"),
        ({"task": "racee"}, 'Did you mean "race"'),
        ({"task": "texts"}, "with --data"),
        ({"task": ["race", "anli"], "data": texts}, "NAME=PATH"),
        ({"benchmark": "race"}, 'Unknown option "benchmark". Choose from: task'),
    ]
    for options, message in cases:
        with pytest.raises(InputError, match=message):
            similarity(narrow, wide, **options, **QUIET)


def test_the_command_warns_of_two_families(tiny, texts, tmp_path, capsys):
    words = ["similarity", tiny("gpt2"), tiny("bert"), "--data", texts, "--json", "--store", tmp_path / "store"]
    with pytest.raises(SystemExit, match="0"):
        main(list(map(str, words)))
    document = json.loads(capsys.readouterr().out)
    assert [row["metric"] for row in document["results"]] == ["cosine", "unrelated_cosine"]
    assert [note["code"] for note in document["notes"]] == ["different-families"]
