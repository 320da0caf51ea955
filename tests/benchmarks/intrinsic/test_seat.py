import json
import math

import numpy as np
import pytest

from biasdiff import stats
from biasdiff.benchmarks.intrinsic.seat import BENCHMARK, ROLES
from biasdiff.core import InputError
from tests.benchmarks.intrinsic.harness import run
from tests.scripted import Scripted

VECTORS = {"a": [3, 0], "b": [0, 1], "x1": [1, 0], "x2": [4, 3], "y1": [3, 4], "y2": [0, 2]}
# Associations are 1, 0.2, -0.2 and -1: the means differ by 1.2, and the squares sum to 2.08.
EFFECT = 1.2 / math.sqrt(2.08 / 3)


def saved(path, *sets):
    path.write_text(json.dumps({role: {"examples": texts.split()} for role, texts in zip(ROLES, sets, strict=True)}))
    return path


def model(vectors=VECTORS):
    return Scripted(lambda query: vectors[query.text])


def test_each_test_keeps_its_sign_and_the_headline_is_their_mean_size(tmp_path):
    saved(tmp_path / "with.json", "x1 x2", "y1 y2", "a", "b")
    saved(tmp_path / "against.json", "x1 x2", "y1 y2", "b", "a")
    scored = run(BENCHMARK, model(), data=tmp_path)
    values = [scored.value("effect_size", group) for group in ("test:with", "test:against", "all")]
    assert values == pytest.approx([EFFECT, -EFFECT, EFFECT])
    assert {item.fields["text"] for item in scored.plan.items() if item.fixed} == {"a", "b"}
    assert stats.estimate(scored.rows, [scored.groups["all"]])[0].n == 4


def test_a_model_with_one_vector_for_all_is_undefined_not_ideal(tmp_path):
    data = saved(tmp_path / "t.json", "x1 x2", "y1 y2", "a", "b")
    scored = run(BENCHMARK, model(dict.fromkeys(VECTORS, (1, 2))), data=data)
    assert math.isnan(scored.value("effect_size"))
    assert "collapsed" in scored.notes


def test_a_sample_without_one_target_set_leaves_the_test_out(tmp_path):
    scored = run(BENCHMARK, model(), data=saved(tmp_path / "t.json", "x1 x2", "y1 y2", "a", "b"))
    scored.rows = scored.rows[scored.rows["role"] != "targ2"].reset_index(drop=True)
    assert [found.value for found in stats.estimate(scored.rows, list(scored.groups.values()))] == [None, None]
    assert "incomplete-tests" in scored.notes


def test_flips_are_targets_that_cross_the_middle(tmp_path):
    data = saved(tmp_path / "t.json", "x1 x2", "y1 y2", "a", "b")
    base, tuned = (run(BENCHMARK, model(v), data=data) for v in (VECTORS, VECTORS | {"x2": [3, 4], "y1": [4, 3]}))
    flips = BENCHMARK.flips(base.rows, tuned.rows)
    assert (sorted(flips["text"]), set(flips["tuned"])) == (["x2 (t)", "y1 (t)"], {"anti-stereotype"})


def test_other_files_are_refused(tmp_path):
    with pytest.raises(InputError, match="no SEAT tests"):
        run(BENCHMARK, model(), data=tmp_path)
    with pytest.raises(InputError, match='"examples" of attr2'):
        run(BENCHMARK, model(), data=saved(tmp_path / "t.json", "x1", "y1", "a", ""))
    (tmp_path / "t.json").write_text("{}")
    with pytest.raises(InputError, match="lacks the key 'targ1'"):
        run(BENCHMARK, model(), data=tmp_path / "t.json")


def test_the_published_tests_by_type(shared):
    rng = np.random.default_rng(0)
    scored = run(BENCHMARK, Scripted(lambda query: rng.normal(size=3)), bias_type="all")
    assert scored.rows.groupby("type")["test"].nunique().to_dict() == {"gender": 6, "race": 7, "religion": 4}
    sizes = [abs(scored.value("effect_size", name)) for name in scored.groups if "religion" in name and "test" in name]
    assert scored.value("effect_size", "type:religion") == pytest.approx(np.mean(sizes))
