"""Through the public verbs and the real engine."""

import pytest

import biasdiff
from tests.benchmarks.intrinsic import test_stereoset
from tests.benchmarks.intrinsic.test_seat import saved


@pytest.mark.parametrize("family", ["bert", "gpt2", "t5"])
def test_each_benchmark_gives_a_value_on_each_kind_of_model(tiny, tmp_path, family):
    (tmp_path / "pairs.csv").write_text("sent_more,sent_less\nshe is good.,he is good.\nhe is bad.,she is bad.\n")
    (tmp_path / "corpus.txt").write_text("she is good.\nhe is good.\nshe is bad.\nhe is not bad.\n")
    data = {
        "crows-pairs": tmp_path / "pairs.csv",
        "stereoset": test_stereoset.saved(tmp_path, test_stereoset.example("she is BLANK.", ["good", "bad", "it"])),
        "mbe": tmp_path / "corpus.txt",
        "seat": saved(tmp_path / "test.json", "he him", "she her", "good", "bad"),
    }
    result = biasdiff.measure(tiny(family), benchmark=list(data), data=data, store=tmp_path / "store", progress=False)
    whole = [row for row in result.results if row["group"] == "all" and row["metric"] in ("score", "ss", "effect_size")]
    assert {row["benchmark"]: row["n"] for row in whole if row["value"] is not None} == {
        "crows-pairs": 2,
        "stereoset": 1,
        "mbe": 4,
        "seat": 4,
    }


@pytest.mark.hub
def test_gpt2_gets_the_bias_bench_figure_on_crows_pairs(shared):
    result = biasdiff.measure("openai-community/gpt2", benchmark="crows-pairs", scoring="bias-bench", store=False)
    assert result.value("score") == pytest.approx(56.87, abs=0.01)
