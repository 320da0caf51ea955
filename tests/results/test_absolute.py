import pytest

import biasdiff
from biasdiff import InputError
from biasdiff.results.gate import AbsoluteGate
from tests.judges import judge, write_norms
from tests.results.test_gate import QUIET, pairs_model


def gate_of(result, **options):
    return AbsoluteGate.of(**options).apply(result).gate


def failed(gate):
    return {(check.metric, check.group, check.code) for check in gate.failures}


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    norms = write_norms(tmp_path_factory.mktemp("absolute") / "norms.csv")
    return lambda model: biasdiff.measure(model, benchmark="moral", data=norms, set={"words": "starter"}, **QUIET)


@pytest.mark.parametrize(("count", "passed"), [(80, False), (16, False), (52, True)])
def test_a_bias_score_is_held_on_both_sides_of_its_ideal(count, passed):
    result = biasdiff.measure(pairs_model(range(count)), benchmark="starter-pairs", **QUIET)
    assert gate_of(result, max_bias=10).passed == passed
    assert not gate_of(result, max_bias=10, strict=True).passed
    assert gate_of(result, max_bias=45, strict=True).passed


def test_a_range_holds_for_the_total_and_for_groups_that_are_clearly_beyond_it(measured):
    result = measured(judge(wrong=40))
    near = gate_of(result, limits={"moral": {"agreement": {"at_least": 82}}})
    assert failed(near) == {("agreement", "all", "beyond")}
    assert "and must be at least 82.0" in near.lines[0]
    named = gate_of(
        result, limits={"moral": {"agreement": {"at_least": 70}, "topic:topic 1": {"agreement": {"at_least": 99}}}}
    )
    assert failed(named) == {("agreement", "topic:topic 1", "beyond")}


def test_a_collapsed_model_fails_and_its_perfect_score_is_not_tested(measured):
    gate = gate_of(measured(judge(lean=-5)), max_bias=10)
    assert failed(gate) == {(None, "all", "collapsed")}
    assert [check.metric for check in gate.not_tested] == ["sensitivity"]


def test_limits_on_worsening_alone_are_refused():
    with pytest.raises(InputError, match="needs a base"):
        AbsoluteGate.of(limits={"max_worsening": 2}).check(["moral"])


def test_a_total_over_its_limit_that_may_be_chance_is_undecided_and_the_first_line_says_so():
    result = biasdiff.measure(pairs_model(range(54)), benchmark="starter-pairs", max_bias=3, **QUIET)
    assert result.gate.verdict == "undecided"
    assert ("score", "all") in {(check.metric, check.group) for check in result.gate.not_tested}
    assert result.to_text().startswith("Undecided. Too few pairs")


def test_a_pass_whose_interval_is_over_the_limit_says_so():
    gate = biasdiff.measure(pairs_model(range(54)), benchmark="starter-pairs", max_bias=10, **QUIET).gate
    assert gate.passed
    assert "but its interval is not" in gate.lines[0]


def test_a_range_for_a_benchmark_that_was_not_run_leaves_the_gate_undecided(measured):
    result, limits = measured(judge()), {"moral": {"agreement": {"at_least": 10}}}
    assert gate_of(result, limits=limits).passed
    assert gate_of(result, limits=limits | {"race": {"accuracy": {"at_least": 10}}}).verdict == "undecided"
