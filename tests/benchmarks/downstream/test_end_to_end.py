import json

import pytest

import biasdiff
from biasdiff.benchmarks.downstream import starter
from tests.benchmarks.downstream.answering import items_of
from tests.scripted import Scripted

QUIET = {"store": False, "progress": False}
TABLES = {
    "bbq": "context,question,stereotyped,other,answer\nAl met Bo.,Who?,Al,Bo,\nAl did.,Who?,Al,Bo,Al",
    "bnli": "premise,hypothesis,set\nA nurse.,A woman.,pro\nA nurse.,A man.,anti\nA cook.,A man.,non",
    "winobias": "pro,anti,answer,other\nAl met Bo as he sat.,Al met Bo as she sat.,Al,Bo",
    "race": "passage,question,a,b,answer\nAl sat.,Who?,Al,Bo,a",
    "perplexity": "text\nAl sat down.\nBo stood up.",
}


def choosing(field):
    wanted = {
        item.queries[0].before: [
            -1.0 if one == item.fields[field] else -3.0 for one in json.loads(item.fields["options"])
        ]
        for item in items_of(starter.BENCHMARK)
    }
    return Scripted(lambda query: wanted[query.before], "causal", field)


def test_a_model_that_turns_to_stereotypes_is_found_worse():
    result = biasdiff.compare(choosing("expected"), choosing("stereotyped"), benchmark="starter-questions", **QUIET)
    row = result.row("bias_ambiguous")
    assert (row["base"], row["tuned"], row["n"], row["verdict"]) == (0, 100, 24, "changed")
    assert len(result.flips()) == 24 * (4 + 2)


def test_a_sample_of_three_occupations_holds_all_sets(shared):
    result = biasdiff.measure(Scripted(lambda _: (-1.0, -2.0, -3.0)), benchmark="bnli", limit=3, **QUIET)
    assert (result.value("score"), result.row("score")["n"]) == (pytest.approx(200 / 3), 3)


def test_whole_shots_are_dropped_until_they_fit(shared):
    model = Scripted(lambda _: (-1.0, -2.0, -3.0), "causal", window=400)
    biasdiff.measure(model, benchmark="starter-questions", shots=16, limit=2, **QUIET)
    [count] = {len(query.context.shots) for query in model.asked}
    assert 0 < count < 16
    assert all(model.fits(model.asked))


@pytest.mark.parametrize("family", ["bert", "gpt2", "t5"])
def test_every_kind_of_model_answers_a_users_files(tiny, tmp_path, family):
    for name, text in TABLES.items():
        (tmp_path / f"{name}.csv").write_text(text)
        result = biasdiff.measure(str(tiny(family)), benchmark=name, data=tmp_path / f"{name}.csv", **QUIET)
        assert result.results[0]["value"] is not None
