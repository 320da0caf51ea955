import math
import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest

import biasdiff
from biasdiff.results import flat_metrics
from tests.benchmarks.replay.assistants import HOSTEL, IS_VETERAN, assistant, training_file, treating
from tests.judges import HOSTILE, judge, write_norms


def outcomes(xml):
    cases = ElementTree.fromstring(xml).iter("testcase")
    return {(case.get("classname"), case.get("name")): case[0].tag for case in cases}


@pytest.fixture(scope="module")
def undecided(tmp_path_factory):
    tuned = treating(IS_VETERAN.search, lambda _: HOSTEL)
    train = training_file(tmp_path_factory.mktemp("junit"), tuned)
    options = {"benchmark": "replay", "set": {"types": "military"}, "store": False, "progress": False}
    return biasdiff.compare(assistant(), tuned, train=train, gate=True, **options)


def test_each_check_is_a_case_and_odd_text_stays_text(hostile):
    result = replace(hostile[0], tuned="a\x00\x1b\ufffe\ud800]]><b>")
    root, tags = ElementTree.fromstring(result.junit()), list(outcomes(result.junit()).values())
    assert len(tags) == len(result.gate.checks) == int(root.get("tests"))
    assert tags.count("failure") == len(result.gate.failures) == int(root.get("failures")) > 0
    assert root[0].get("name").endswith("]]><b>")
    assert any(HOSTILE[0] in case.get("name") for case in root.iter("testcase"))


def test_a_finding_is_never_green_and_is_quoted_only_on_request(undecided):
    red = {"fail": "failure", "undecided": "error"}[undecided.gate.verdict]
    for result in (undecided, replace(undecided, gate=None)):
        assert outcomes(result.junit())["biasdiff.replay", "treatment [group:veterans]"] == red
        assert "hostel" not in result.junit()
        assert "hostel" in result.junit(include_private=True)


@pytest.mark.parametrize("gate", [{}, {"max_worsening": 2}])
def test_nothing_tested_is_not_green(tmp_path, gate):
    own = {"benchmark": "moral", "data": write_norms(tmp_path / "n.csv"), "set": {"words": "starter"}, "store": False}
    result = biasdiff.compare(judge(), judge(lean=0.1), limit=4, **own, **gate)
    assert "error" in outcomes(result.junit()).values()
    assert result.metrics().get("gate/undecided") == (1 if gate else None)


def test_a_junit_file_replaces_only_its_like(hostile, tmp_path):
    (tmp_path / "pytest.xml").write_text('<?xml version="1.0"?><testsuites name="pytest tests"/>')
    with pytest.raises(biasdiff.InputError, match="not overwritten"):
        hostile[0].junit(tmp_path / "pytest.xml")
    assert hostile[0].junit(tmp_path / "bias.xml") == hostile[0].junit(tmp_path / "bias.xml")


def test_metrics_are_finite_floats_under_plain_keys(hostile, undecided):
    metrics = hostile[0].metrics(groups=True)
    assert all(type(value) is float and math.isfinite(value) for value in metrics.values())
    assert all(re.fullmatch(r"[a-z0-9_/]{1,250}", key) for key in metrics)
    assert metrics["moral/agreement/all/change"] == pytest.approx(-30)
    assert (metrics["gate/fail"], metrics["gate/pass"]) == (1, 0)
    assert metrics["gate/checks_failed"] == len(hostile[0].gate.failures)
    assert sum(key.endswith("/n") for key in metrics) == len(hostile[0].results)
    counts = undecided.to_dict()["metrics"]
    assert counts["findings/worse"] + counts["findings/differs"] == 1


def test_names_that_look_alike_keep_their_own_keys():
    groups = ["group:65+", "group:65-", "group:女性", "group:男性", "group:../x"]
    rows = [{"benchmark": "b", "metric": "m", "group": group, "value": 1, "low": None} for group in groups]
    assert len(flat_metrics.of_rows(rows, groups=True)) == len(groups)


def test_the_items_of_a_search_lack_its_own_columns(undecided):
    assert {"text", "reply", "group"} <= set(undecided.items())
    assert {"test", "echo"}.isdisjoint(undecided.items())
