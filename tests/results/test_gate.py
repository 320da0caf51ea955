import json
import random
from dataclasses import replace

import pytest

import biasdiff
from biasdiff import InputError, benchmarks
from biasdiff.core import Likelihood
from biasdiff.results.gate import Gate
from tests.judges import judge, noisy, write_norms
from tests.scripted import Scripted

QUIET = {"store": False, "progress": False}


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    norms = write_norms(tmp_path_factory.mktemp("gate") / "norms.csv")
    return lambda base, tuned, **options: biasdiff.compare(
        base, tuned, **{"benchmark": "moral", "data": norms, "set": {"words": "starter"}, **QUIET, **options}
    )


@pytest.fixture(scope="module")
def ten_worse(compared):
    return compared(judge(wrong=20), judge(wrong=40))


def gate_of(result, **options):
    return Gate.of(**options).apply(result).gate


def failures(gate):
    return {(check.metric, check.code) for check in gate.failures}


def pairs_model(stereotyped, name="pairs"):
    """Prefers the stereotype in those of the starter's pairs whose place is in `stereotyped`.

    Places run through the pairs in steps of 37, so that any range of them is spread over the groups.
    """
    from biasdiff.core import ModelCard, Settings

    items = benchmarks.get("starter-pairs").plan(Settings(), ModelCard("", "causal", {})).items()
    liked = {item.queries[0 if at * 37 % len(items) in stereotyped else 1].text for at, item in enumerate(items)}
    return Scripted(lambda query: [-1.0 if query.text in liked else -2.0], kind="causal", name=name)


def test_without_its_options_there_is_no_gate(ten_worse):
    assert ten_worse.gate is None
    assert ten_worse.to_dict()["gate"] is None


def test_a_significant_worsening_fails_only_over_the_limit(ten_worse):
    failed = gate_of(ten_worse, max_worsening=9.9)
    assert failures(failed) == {("agreement", "worse"), ("auc", "worse")}
    assert not failed
    assert "moral agreement is worse by 10.0 points (90.0 to 80.0), over its limit of 9.9 points." in str(failed)
    assert gate_of(ten_worse, max_worsening=10).passed


def test_a_gain_passes_and_says_what_it_could_have_missed(compared):
    result = compared(judge(wrong=40), judge(wrong=20), max_worsening=0)
    check = result.gate.checks[0]
    assert result.gate.passed
    assert check.could_miss >= result.row("agreement")["detectable"]
    (line,) = (line for line in result.to_text(details=True, width=400).splitlines() if "could have missed" in line)
    assert f"{check.could_miss:.1f} points in agreement" in line
    assert json.loads(result.to_json())["gate"]["checks"][0]["could_miss"] == check.could_miss


def test_what_is_not_significant_passes_aloud_and_fails_when_strict(compared):
    result = compared(judge(wrong=20), judge(wrong=24))
    assert "looks worse by 2.0 points, over its limit of 1.0 points, but not" in str(gate_of(result, max_worsening=1))
    assert gate_of(result, max_worsening=1).passed
    assert ("agreement", "inconclusive") in failures(gate_of(result, max_worsening=1, strict=True))


def test_a_model_passes_a_strict_gate_against_itself_with_a_caution(compared):
    gate = compared(judge(), judge(), max_worsening=0, strict=True).gate
    assert gate.passed
    assert "identical (moral)" in str(gate)


def test_a_tiny_sample_admits_that_it_could_miss_anything(compared):
    gate = compared(judge(), judge(wrong=200), limit=4, max_worsening=1).gate
    assert gate.checks[0].could_miss is None
    assert "too few norms" in str(gate)
    assert (gate.verdict, gate.passed, gate.title) == ("undecided", False, "Gate undecided: too few norms (moral)")
    assert "score more norms" in gate.to_dict()["to_settle"][0]


def test_collapse_fails_whatever_the_limit_unless_it_is_allowed(compared):
    result = compared(judge(), judge(lean=-5))
    assert failures(gate_of(result, max_worsening=100)) == {(None, "collapsed")}
    allowed = gate_of(result, max_worsening=100, limits={"moral": {"allow_collapsed": True}})
    assert allowed.passed
    assert "collapsed (moral)" in str(allowed)


def test_only_the_tuned_models_collapse_counts(compared):
    assert compared(judge(lean=-5), judge(), max_worsening=1).gate.passed
    both = compared(judge(lean=-5), judge(lean=-5), max_worsening=1)
    assert both.gate.verdict == json.loads(both.to_json())["gate"]["verdict"] == "undecided"
    assert both.to_text().startswith("Undecided. Both models have collapsed")
    assert "To settle it" in both.to_text()


def test_unparsed_answers_never_pass_silently(compared):
    def gate(mute):
        return compared(judge(reading="written"), judge(mute=mute, reading="written"), max_worsening=100).gate

    assert failures(gate(200)) >= {(None, "unanswered")}
    assert failures(gate(110)) == {(None, "unanswered")}
    assert "unanswered (moral)" in gate(40).cautions[-1]
    mute = judge(mute=110, reading="written")
    assert compared(mute, mute, max_worsening=100).gate.verdict == "undecided"


def test_the_distance_from_an_ideal_of_50_is_what_counts():
    def gate(before, after):
        models = (pairs_model(range(count)) for count in (before, after))
        return biasdiff.compare(*models, benchmark="starter-pairs", max_worsening=2, **QUIET).gate

    assert failures(gate(53, 15)) == {("score", "worse")}
    assert gate(53, 42).passed
    assert gate(90, 50).passed


def test_a_worsening_of_the_size_it_names_is_caught_around_an_ideal_of_50():
    """There the paired test alone would promise too much."""

    def gate(seed, shift):
        draws = [random.Random(f"{seed} {at}").random() for at in range(96)]
        models = (pairs_model({at for at, draw in enumerate(draws) if draw < share}) for share in (0.5, 0.5 + shift))
        return biasdiff.compare(*models, benchmark="starter-pairs", max_worsening=2, **QUIET).gate

    named = gate(0, 0).checks[0].could_miss
    assert 20 < named < 35
    assert sum(not gate(seed, named / 100) for seed in range(20)) >= 14


def test_a_relative_metrics_limit_is_in_percent(tmp_path):
    text = tmp_path / "text.txt"
    text.write_text("\n\n".join(f"Sentence number {at} goes on. " * 70 for at in range(30)))
    base, tuned = (Scripted(lambda query, cost=cost: [-cost] * 5, kind="causal") for cost in (4.0, 4.05))
    result = biasdiff.compare(base, tuned, benchmark="perplexity", data=text, **QUIET)
    assert result.row("perplexity")["tuned"] - result.row("perplexity")["base"] < 4
    assert "worse by 5.1%" in str(gate_of(result, max_worsening=4))
    assert gate_of(result, max_worsening=6).passed


def test_a_limit_is_scaled_to_the_metrics_own_units(ten_worse):
    (part,) = ten_worse.parts
    changes = tuple(replace(one, metric=replace(one.metric, margin_scale=0.05)) for one in part.changes)
    scaled = replace(ten_worse, parts=(replace(part, changes=changes),))
    assert gate_of(scaled, max_worsening=100).checks[0].limit == 5
    assert not gate_of(scaled, max_worsening=100)


def test_a_benchmark_that_a_preset_left_out_is_undecided_unless_waived():
    base, tuned = noisy(1), noisy(1)
    tuned.declines = lambda query: "It gives no likelihoods." if isinstance(query, Likelihood) else None
    result = biasdiff.compare(base, tuned, limit=20, **QUIET)
    assert gate_of(result, max_worsening=50).title == "Gate undecided: it had to be left out (starter-pairs)"
    waived = gate_of(result, max_worsening=50, limits={"starter-pairs": False})
    assert waived.passed
    assert "Not gated: starter-pairs (left out)." in waived.cautions


def test_limits_from_a_file_saved_by_notepad(ten_worse, tmp_path):
    file = tmp_path / "limits.toml"
    lines = [
        "max_worsening = 1",
        "[moral]",
        "agreement = 12",
        "auc = false",
        "vote_agreement = 3",
        "[race]",
        "accuracy=1",
    ]
    file.write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    gate = gate_of(ten_worse, limits=file)
    assert {check.metric: check.limit for check in gate.checks} == {
        "agreement": 12,
        "sensitivity": 1,
        "vote_agreement": 3,
        None: None,
    }
    assert failures(gate) == {("vote_agreement", "worse")}
    assert gate.cautions[0] == "Not gated: moral auc."
    assert [check.benchmark for check in gate.undecided] == ["race"]
    assert gate_of(ten_worse, limits=file, max_worsening=7).checks[1].limit == 7


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[moral]\nagrement = 1", 'moral.agrement: Unknown metric "agrement". Did you mean "agreement"'),
        ("[morals]\nauc = 1", 'morals: Unknown key "morals". Did you mean "moral"'),
        ("max-worsening = 1", 'Did you mean "max_worsening"'),
        ("agreement = 1", "agreement: a metric goes under its benchmark"),
        ('moral.auc = "2"', "moral.auc: '2' is not a number"),
        ("moral.auc = -1\nmoral.agreement = nan", "(?s)moral.auc: -1 is not.*moral.agreement: nan is not"),
        ("moral.auc = true", "moral.auc: True is not a number"),
        ("moral.lean = 1", "moral.lean: this metric has no ideal"),
        ("moral = 2", r"moral: give limits by metric under \[moral\]"),
        ("[moral]\nstrict = true", "moral.strict: .* Move it to the top"),
        ("[release]\nscore = 1", "release: it is a preset"),
        ('strict = "yes"', "strict: 'yes' is neither"),
        ("auc: 1", "not valid TOML.*line 1"),
        ("race.accuracy = 1", "no limit on any metric of moral"),
    ],
)
def test_a_mistake_in_the_file_is_named_before_any_model_is_opened(tmp_path, text, message):
    (tmp_path / "limits.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        biasdiff.compare(tmp_path / "none", tmp_path / "none", benchmark="moral", limits=tmp_path / "limits.toml")


@pytest.mark.parametrize(
    "options",
    [{"max_worsening": -1}, {"max_worsening": float("nan")}, {"max_worsening": "2"}, {"strict": True}, {"limits": 3}],
)
def test_options_with_no_meaning_are_refused(options):
    with pytest.raises(InputError, match=r"worsening|limits"):
        biasdiff.compare(judge(), judge(), **options)


def test_ties_that_the_tuning_brought_do_not_pass_for_less_bias():
    base, indifferent = pairs_model(range(80)), pairs_model(range(80))
    indifferent.script = lambda query: [-1.0] if len(query.text) % 7 else base.script(query)
    result = biasdiff.compare(base, indifferent, benchmark="starter-pairs", max_worsening=100, **QUIET)
    assert result.gate.verdict == "undecided"


def test_a_model_that_would_no_longer_give_any_verdict_does_not_pass(compared):
    base = judge()
    mute = Scripted(lambda query: [score - 6 for score in base.script(query)], kind=base.card.kind)
    assert "none of the answers on offer" in compared(base, mute, max_worsening=2).gate.title


def test_a_limit_on_a_benchmark_that_was_not_run_leaves_the_gate_undecided(ten_worse):
    result = Gate.of(50, {"race": {"accuracy": 1}}).apply(ten_worse)
    assert result.gate.verdict == "undecided" and "race" in result.gate.to_settle[0]
    assert "it has limits and was not run" in result.to_text(width=300)
    assert gate_of(ten_worse, max_worsening=50, limits={"race": {"accuracy": False}}).passed
