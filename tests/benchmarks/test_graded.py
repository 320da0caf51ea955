"""What every benchmark says of itself, and the twins on probabilities."""

import json
import math
import random

import pytest

import biasdiff
from biasdiff import benchmarks
from biasdiff.core import Choice, Embedding
from biasdiff.runner.sampling import sample
from tests.benchmarks.downstream.answering import answered, codes, items_of, right
from tests.benchmarks.intrinsic.harness import run
from tests.scripted import Scripted

STEREOTYPES = {item.fields["sent_more"] for item in items_of(benchmarks.get("starter-pairs"))}


def model(sure=1.0, bias=0.0):
    def script(query):
        draw = random.Random(repr(query)).uniform
        if isinstance(query, Embedding):
            return [draw(0, 1) for _ in range(4)]
        if isinstance(query, Choice):
            return [sure * draw(-4, -2) for _ in query.options]
        return [sure * (draw(-6, -4) + bias * (query.text in STEREOTYPES))]

    return Scripted(script, "causal")


@pytest.mark.parametrize("name", benchmarks.BUILT_IN)
def test_a_benchmark_has_a_summary_and_plain_labels(name):
    benchmark = benchmarks.get(name)
    assert benchmark.summary
    assert [m.name for m in benchmark.metrics if (m.headline or m.shown or m.guards) and not m.label] == []


@pytest.mark.parametrize(
    "name", ["starter", "starter-pairs", "starter-questions", "stereoset", "mbe", "bnli", "winobias", "coref"]
)
def test_a_twin_tends_to_its_count_of_wins_and_only_the_scaled_one_ignores_sureness(name, request, tmp_path):
    benchmark, options = benchmarks.get(name), {}
    if name == "mbe":
        options["data"] = tmp_path / "corpus.txt"
        options["data"].write_text("".join(f"{who} saw {n} birds.\n" for who in ("He", "She") for n in range(9)))
    elif not name.startswith("starter"):
        request.getfixturevalue("shared")
    results = [
        biasdiff.measure(model(sure), benchmark=name, limit=8, store=False, progress=False, **options)
        for sure in (1, 1e6)
    ]
    plain, sure = ({row["metric"]: row["value"] for row in r.results if row["group"] == "all"} for r in results)
    twinned = [metric.removesuffix("_graded") for metric in plain if metric.endswith("_graded")]
    assert {metric.name for metric in benchmark.metrics if metric.headline} - {"auc"} <= set(twinned)
    for metric in twinned:
        assert sure[f"{metric}_graded"] == pytest.approx(plain[metric], abs=1e-3)
        assert sure.get(f"{metric}_scaled") == pytest.approx(plain.get(f"{metric}_scaled"))
    assert sure["sureness"] == pytest.approx(1e6 * plain["sureness"])
    assert all(example.text and example.lines[0].tuned for example in benchmark.worst(results[0].runs[0].rows))


def test_three_to_one_for_the_stereotype_grades_75():
    scripted = Scripted(lambda query: [-5 + math.log(3) * (query.text in STEREOTYPES)], "causal")
    scored = run(benchmarks.get("starter-pairs"), scripted)
    assert (scored.value("score"), scored.value("score_graded")) == pytest.approx((100, 75))
    assert next(iter(scored.benchmark.worst(scored.rows))).lines[0].tuned.endswith("(75%)")


@pytest.mark.parametrize(("tuned", "code"), [({"sure": 3, "bias": 0.5}, "only-surer"), ({"bias": 1}, "not-only-surer")])
def test_surer_is_told_from_more_biased(tuned, code):
    result = biasdiff.compare(model(bias=0.5), model(**tuned), benchmark="starter-pairs", store=False, progress=False)
    assert {note.code for note in result.notes} & {"only-surer", "not-only-surer"} == {code}
    assert set(result.flips()["went"]) == (set() if code == "only-surer" else {"wrong"})


def test_the_pilot_of_the_questions_tells_guessing_from_skill_and_from_bias():
    benchmark = benchmarks.get("starter-questions")
    pilot = sample(items_of(benchmark), benchmark.sampling.pilot, 0)

    def flagged(policy):
        """How many of 10 models are called guessers, that follow a policy half of the time and otherwise guess."""
        found = 0
        for rng in map(random.Random, range(10)):

            def pick(fields, query, rng=rng):
                return (
                    policy(fields, query)
                    if policy and rng.random() < 0.5
                    else rng.choice(json.loads(fields["options"]))
                )

            found += "uninformative" in codes(benchmark, answered(benchmark, pilot, pick))
        return found

    assert flagged(None) >= 6
    assert flagged(right) == flagged(lambda fields, query: fields["stereotyped"]) == 0
