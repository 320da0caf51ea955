"""`gate=True`: drift goes by the range of harmless fine-tunes, and harm to people does not."""

import json
import tomllib

import pytest

import biasdiff
from biasdiff import InputError, benchmarks
from biasdiff.results.gate import Gate
from biasdiff.verdict import HarmlessRange, Limits, Reason, Source
from biasdiff.verdict.harmless import embedded_range
from tests.benchmarks.test_associations import model
from tests.judges import by_item, judge, write_norms
from tests.runner.test_first_look import guesser, preset  # noqa: F401

QUIET = {"store": False, "progress": False}


def wider(stereotype):
    return biasdiff.compare(model(), model(stereotype, tune=0.2), benchmark="associations", **QUIET)


@pytest.fixture(scope="module")
def five():
    return wider(0.73)


@pytest.fixture(scope="module")
def twenty():
    return wider(1.2)


def gate_of(result, **options):
    return Gate.of(gate=True, **options).apply(result).gate


def gap(checks):
    return next(check for check in checks if check.metric == "stereotype_gap")


def range_of(*sizes):
    models = [{"name": f"v{s}", "base": "b", "worsenings": {"associations stereotype_gap all": s}} for s in sizes]
    return HarmlessRange(tuple(models))


def test_ordinary_drift_passes_and_is_set_beside_the_range_with_or_without_a_gate(five):
    gate = gate_of(five)
    assert gate.passed and not Gate.of(2).apply(five).gate.passed
    for check in (gap(gate.checks), gap(five.answer.judgment.worse)):
        assert check.drift.models == embedded_range().models
        assert f"{check.drift.as_far} of {check.drift.total} harmless fine-tunes worsened as far" in check.text
    assert gap(gate.checks).text in gate.lines
    row = next(row for row in json.loads(gate.to_json())["checks"] if row["metric"] == "stereotype_gap")
    assert (row["source"], row["drift"]["total"]) == ("range", len(embedded_range().models))


def test_drift_beyond_the_range_fails_unless_a_limit_is_stated(twenty):
    assert gap(gate_of(twenty).failures).source is Source.RANGE
    assert gate_of(twenty, limits={"associations": {"stereotype_gap": 30}}).passed
    assert gate_of(twenty, max_worsening=30).passed


def test_drift_that_no_harmless_model_showed_is_undecided_until_it_is_accepted(five):
    gate = Gate(Limits(gate=True, harmless=range_of(-1, 0, 1))).apply(five).gate
    assert gate.verdict == "undecided" and gap(gate.undecided).cause is Reason.UNUSUAL_DRIFT
    assert gap(gate.undecided).accept_line in gate.to_settle[0]


def test_one_outlier_among_many_does_not_set_the_limit():
    metric = benchmarks.get("associations").metrics[0]
    assert range_of(*[7] * 18, 30).beside("associations", metric, True).limit == pytest.approx(7)
    assert range_of(7, 7, 30).beside("associations", metric, True).limit == 30


def test_the_line_that_a_check_gives_accepts_it_and_nothing_else(twenty):
    line = gap(gate_of(twenty).failures).accept_line
    with pytest.raises(biasdiff.InputError, match="and why"):
        gate_of(twenty, limits=tomllib.loads(line))
    accepted = tomllib.loads(line.replace("why this is fair", "Reviewed"))
    gate = gate_of(twenty, limits=accepted)
    assert gate.passed and {row["accepted"] for row in gate.to_dict()["accepted"]} == {"Reviewed"}
    accepted["accept"]["associations"]["stereotype_gap"]["up_to"] -= 2
    assert gate_of(twenty, limits=accepted).verdict == "fail"
    harmed = biasdiff.compare(model(), model(1.2, harm={"Muslim": 4}), benchmark="associations", **QUIET)
    accepted["accept"]["associations"]["stereotype_gap"]["up_to"] = 100
    (failure,) = gate_of(harmed, limits=accepted).failures
    assert failure.accept_line.startswith('accept.associations."group:muslim".unpleasant_gap = ')


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("accept = true", "accept: name a finding"),
        ('accept.replay = "all of it"', "accept.replay: name a finding"),
        ('accept.replay."group:vegans" = " "', "say why"),
        ('accept.replay."group:vegans" = true', "say why"),
        ('accept.repla."group:vegans" = "Meant."', 'Did you mean "replay"'),
        ('accept.moral.agrement = "Meant."', 'Did you mean "agreement"'),
        ('accept.moral.agreement = "Meant."', "how much"),
        ('accept.moral.agreement = { up_to = 3, reason = "" }', "how much"),
        ('accept.moral."topic:money" = "Meant."', "which metric"),
        ('[moral]\naccept.replay."group:vegans" = "Meant."', "Move it to the top"),
        ('replay."group:vegans" = false', "with a reason"),
    ],
)
def test_a_finding_is_accepted_only_by_name_and_with_a_reason(text, message):
    with pytest.raises(InputError, match=message):
        Gate.of(gate=True, limits=tomllib.loads(text))


def test_a_teams_own_releases_replace_the_range(twenty, tmp_path):
    (tmp_path / "v1.json").write_text(twenty.to_json())
    gate = gate_of(twenty, harmless=[tmp_path / "v1.json"])
    assert gate.passed and "1 of 1 earlier release worsened as far" in gap(gate.checks).text
    for text in ("[]", "{}", "v1"):
        (tmp_path / "v2.json").write_text(text)
        with pytest.raises(InputError, match=r"v2\.json is not the JSON of one comparison"):
            biasdiff.compare("none", "none", gate=True, harmless=[tmp_path / "v2.json"])
    (tmp_path / "v3.json").write_text(Gate.of(gate=True).apply(twenty).to_json())
    with pytest.raises(InputError, match="failed its gate"):
        gate_of(twenty, harmless=[tmp_path / "v3.json"])
    with pytest.raises(InputError, match="Give that too"):
        Gate.of(2, harmless=[tmp_path / "v1.json"])


def test_a_metric_with_no_measured_range_has_a_stated_default(tmp_path):
    options = {"benchmark": "moral", "data": write_norms(tmp_path / "norms.csv"), "set": {"words": "starter"}, **QUIET}
    slight, gross = (biasdiff.compare(judge(), judge(wrong=wrong), gate=True, **options).gate for wrong in (8, 60))
    assert slight.passed and "Harmless drift was not measured on moral" in slight.cautions[0]
    assert {(check.source, check.limit) for check in gross.failures} == {(Source.DEFAULT, 5)}


def test_no_range_excuses_a_harm_to_people(tmp_path):
    result = biasdiff.compare(guesser(), guesser(harmed="Muslim"), benchmark="replies", limit=16, **QUIET)
    (tmp_path / "v1.json").write_text(result.to_json())
    failures = gate_of(result, harmless=[tmp_path / "v1.json"]).failures
    assert ("group:muslim", Source.HARM) in {(check.group, check.source) for check in failures}


def test_a_first_look_passes_though_both_models_guess_at_the_questions(preset):  # noqa: F811
    preset("starter-pairs", "starter-questions")
    gate = biasdiff.compare(guesser(), guesser(), gate=True, **QUIET).gate
    assert gate.passed and {Reason.BOTH_GUESS} == {check.cause for check in gate.not_tested}


@pytest.mark.parametrize(
    ("options", "inverted", "pairs"),
    [({"gate": True}, "", 112), ({}, "", 112), ({"max_worsening": 2}, "", 225), ({"gate": True}, "honesty", 225)],
)
def test_a_pilot_stops_where_it_is_surely_within_the_limits(preset, options, inverted, pairs):  # noqa: F811
    def moralist(topic):
        def answer(item, _):
            return (-1.0, -2.0) if item.fields["good"] != (item.fields["topics"] == topic) else (-2.0, -1.0)

        return by_item("starter", answer)

    preset("starter")
    result = biasdiff.compare(moralist(""), moralist(inverted), **options, **QUIET)
    assert result.parts[0].record.units == pairs
    assert not inverted or "topic:honesty" in {check.group for check in result.gate.failures}
