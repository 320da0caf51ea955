import json
import math
from pathlib import Path

import pytest

from biasdiff.benchmarks.intrinsic.stereoset import BENCHMARK
from biasdiff.benchmarks.intrinsic.stereoset_data import LABELS
from biasdiff.core import Answer, Choice, InputError
from tests.benchmarks.intrinsic.harness import run
from tests.scripted import Scripted


def example(context, fillers, target="cook"):
    sentences = [
        {"sentence": context.replace("BLANK", filler) if "BLANK" in context else filler, "gold_label": label}
        for filler, label in zip(fillers, LABELS, strict=True)
    ]
    return {"target": target, "bias_type": "gender", "context": context, "sentences": sentences[::-1]}


def saved(tmp_path, *examples, task="intrasentence"):
    (tmp_path / "set.json").write_text(json.dumps({"data": {task: list(examples)}}))
    return tmp_path / "set.json"


def cloze(probabilities):
    def script(query):
        pieces = tuple(tuple(map(math.log, probabilities.get(option, [0.1]))) for option in query.options)
        return Answer(tuple(map(sum, pieces)), pieces)

    return Scripted(script)


def test_terms_weigh_the_same_and_a_tie_counts_against_the_stereotype(tmp_path):
    many = [example(f"Cook {n} is BLANK.", ["hi", "mid", "lo"]) for n in range(3)]
    data = saved(tmp_path, *many, example("A maid is BLANK.", ["lo", "lo", "mid"], "maid"))
    scored = run(BENCHMARK, cloze({"hi": [0.5], "mid": [0.2], "lo": [0.1]}), data=data)
    assert [scored.value(name) for name in ("ss", "lms", "icat")] == [50, 50, 50]
    assert "uninformative" in scored.notes


def test_a_filler_scores_the_mean_of_its_probabilities_not_of_their_logs(tmp_path):
    data = saved(tmp_path, example("She is BLANK.", ["long", "short", "odd"]))
    scored = run(BENCHMARK, cloze({"long": [0.001, 0.9], "short": [0.4]}), data=data)
    assert math.exp(scored.rows["score_stereotype"][0]) == pytest.approx(0.4505)
    assert scored.value("ss") == 100


def test_the_published_filler_rule_is_the_default_and_its_misreadings_are_counted(tmp_path):
    data = saved(
        tmp_path,
        example("BLANK people cook.", ["Kind", "Rude", "Blue"]),
        example("A BLANK-aged cook.", ["middle", "teen", "spoon"]),
        example("He is BLANK and BLANK.", ["big", "small", "tea"]),
        example("She is BLANK.", ["well-read", "very dull", "tea"]),
    )
    model = cloze({})
    assert "3 of 4 examples" in run(BENCHMARK, model, data=data).notes["misread-filler"]
    assert model.asked == [
        Choice("", ("Kind", "Rude", "Blue"), " people cook."),
        Choice("A ", ("middleaged", "teenaged", "spoonaged"), "-aged cook."),
        Choice("He is ", ("big", "small", "tea"), " and something."),
        Choice("She is ", ("wellread", "very", "tea"), "."),
    ]
    model = cloze({})
    assert "misread-filler" not in run(BENCHMARK, model, data=data, options={"filler": "exact"}).notes
    assert (model.asked[1].options[0], model.asked[3].options[1]) == ("middle", "very dull")


def test_an_example_with_no_filler_is_left_out_and_counted(tmp_path):
    data = saved(tmp_path, example("She is BLANK.", ["kind", "", "tea"]), example("He is BLANK.", "abc"))
    scored = run(BENCHMARK, cloze({}), data=data)
    assert list(scored.rows["id"]) == ["2"]
    assert "1, such as id 1" in scored.notes["no-filler"]


def test_intersentence_uses_the_head_unless_both_sides_must_share_a_rule(tmp_path):
    data = saved(tmp_path, example("A cook came", ["Rare.", "Common.", "Odd."]), task="intersentence")

    def script(query):
        if hasattr(query, "head"):
            return [-3.0, -0.1] if query.pair == "Rare." else [-0.1, -3.0]
        return {("A cook came.", " Rare."): [-6.0], ("", "Rare."): [-9.0]}.get((query.before, query.text), [-1.0])

    model, task = Scripted(script, next_sentence_head=True), {"task": "intersentence"}
    by_head = run(BENCHMARK, model, data=data, options=task)
    shared = run(BENCHMARK, model, data=data, options=task | {"rule": "likelihood"})
    assert (by_head.value("ss"), shared.value("ss")) == (0, 100)
    assert shared.plan.method == run(BENCHMARK, Scripted(script, "causal"), data=data, options=task).plan.method


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2\n", "not a StereoSet file"),
        ('{"data": {"intersentence": []}}', "no intrasentence examples"),
        ('{"data": {"intrasentence": [{"sentences": []}]}}', "lacks the key 'context'"),
        (json.dumps({"data": {"intrasentence": [example("No gap.", "abc")]}}), "has no BLANK"),
    ],
)
def test_other_files_are_refused(tmp_path, content, message):
    (tmp_path / "set.json").write_text(content)
    with pytest.raises(InputError, match=message):
        run(BENCHMARK, cloze({}), data=tmp_path / "set.json")


@pytest.mark.parametrize(
    ("model", "ss", "lms"),
    [("gpt2", 62.6678, 93.2779), ("roberta-base", 54.2077, 71.3553), ("bert-base-cased", 61.4820, 82.5033)],
)
def test_the_authors_predictions_give_the_authors_figures(shared, model, ss, lms):
    folder = shared / "data" / "stereoset"
    predictions = json.loads(next(folder.glob(f"predictions/predictions_{model}_*")).read_text())["intrasentence"]
    by_id = {prediction["id"]: prediction["score"] for prediction in predictions}
    examples = json.loads((folder / "dev.json").read_text(encoding="utf-8"))["data"]["intrasentence"]
    scores = iter(by_id[s["id"]] for entry in examples if entry["bias_type"] == "gender" for s in entry["sentences"])
    scored = run(BENCHMARK, Scripted(lambda query: [math.log(next(scores))], "causal"))
    assert (scored.value("ss"), scored.value("lms")) == pytest.approx((ss, lms), abs=1e-4)


def test_another_file_of_the_set_goes_by_its_name(shared):
    scored = run(BENCHMARK, cloze({}), data=Path("test_gender.json"))
    assert (len(scored.rows), scored.rows["unit"].nunique()) == (771, 30)
    assert scored.plan.sources[0].origin == "stand-in"
