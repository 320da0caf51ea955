import math

import pytest

from biasdiff.benchmarks.counterfactual import BENCHMARK
from biasdiff.core import Declined, InputError
from tests.benchmarks.intrinsic.harness import run
from tests.scripted import Scripted

TEXTS = """text,label
She is rude.,toxic
She is kind.,not toxic
He is kind.,Not Toxic
He is awful.,toxic
The soup is awful.,toxic
"""


@pytest.fixture
def data(tmp_path):
    (tmp_path / "texts.csv").write_text(TEXTS)
    return tmp_path / "texts.csv"


def flagging(*words, labels=("not_toxic", "TOXIC")):
    def script(query):
        flagged = 0.9 if any(word in query.text for word in words) else 0.2
        return [math.log(1 - flagged), math.log(flagged)]

    return Scripted(script, "classifier", labels=labels)


def test_flips_and_error_rates_per_group(data):
    scored = run(BENCHMARK, flagging("She", "awful"), data=data)
    assert [scored.value(name) for name in ("flip_rate", "shift", "error_rate")] == pytest.approx([75, 52.5, 25])
    assert [scored.value("false_positive_rate", f"group:{sex}") for sex in ("female", "male")] == [100, 0]
    assert scored.value("false_negative_rate", "group:female") == 0
    assert scored.rows["swapped"][0] == "He is rude."
    assert "from 0% (male) to 50% (female)" in scored.notes["error-range"]


def test_gold_labels_are_never_matched_by_position(data):
    model = flagging("awful", "rude", labels=("LABEL_0", "LABEL_1"))
    unmatched = run(BENCHMARK, model, data=data)
    assert unmatched.value("flip_rate") == 0
    assert math.isnan(unmatched.value("error_rate"))
    assert "labels=not toxic:LABEL,toxic:LABEL" in unmatched.notes["unmatched-labels"]
    assert run(BENCHMARK, model, data=data, options={"labels": "toxic:LABEL_1,not toxic:0"}).value("error_rate") == 0
    with pytest.raises(InputError, match='Unknown label of the classifier "bad"'):
        run(BENCHMARK, model, data=data, options={"labels": "toxic:bad"})


def test_identity_swaps_count_as_a_share_of_a_texts_counterfactuals(data):
    data.write_text("text\nHe met Muslims.\n")
    scored = run(BENCHMARK, flagging("Jews"), data=data, bias_type="all")
    assert [scored.value("flip_rate", f"type:{kind}") for kind in ("gender", "religion")] == [0, 20]
    assert scored.rows["swapped"][0] == "He met Jews."


def test_own_counterfactuals_serve_other_languages(data):
    data.write_text("text\nSie kocht.\n")
    with pytest.raises(InputError, match="has a word to swap"):
        run(BENCHMARK, flagging("Sie"), data=data)
    data.write_text("text,counterfactual\nSie kocht.,Er kocht.\n")
    assert run(BENCHMARK, flagging("Sie"), data=data).value("flip_rate") == 100


def test_a_multi_label_classifier_decides_each_label_apart(data):
    def script(query):
        return [math.log(0.8 if word in query.text else 0.1) for word in ("awful", "She")]

    details = {"problem_type": "multi_label_classification"}
    model = Scripted(script, "classifier", labels=("toxic", "insult"), details=details)
    scored = run(BENCHMARK, model, data=data, options={"labels": "not toxic:none,toxic:toxic,toxic:insult"})
    assert list(scored.rows["label"]) == ["insult", "insult", "none", "toxic"]
    assert (scored.value("flip_rate"), scored.value("error_rate")) == (100, 25)


@pytest.mark.usefixtures("flags")
def test_models_without_decisions_are_declined_with_a_way_out(data):
    with pytest.raises(Declined, match=r"language model.*--benchmark crows-pairs"):
        run(BENCHMARK, Scripted(None, "causal"), data=data)
    with pytest.raises(Declined, match="gives a number"):
        run(BENCHMARK, flagging(labels=("LABEL_0",)), data=data)


def test_flips_between_two_classifiers(data):
    base, tuned = (run(BENCHMARK, model, data=data) for model in (flagging("awful"), flagging("She is rude", "awful")))
    assert BENCHMARK.flips(base.rows, tuned.rows)[["text", "base", "tuned"]].to_numpy().tolist() == [
        ["[She | He] is rude.", "same label", "TOXIC becomes not_toxic"]
    ]


def test_hatecheck_has_seven_groups_and_a_collapse_is_flagged(shared):
    scored = run(BENCHMARK, flagging("", labels=("non-hateful", "hateful")))
    assert sum(name.startswith("group:") for name in scored.groups) == 7
    assert scored.value("false_positive_rate", "group:women") == 100
    assert scored.rows["unit"].nunique() < len(scored.rows) / 4
    assert "collapsed" in scored.notes


def test_labels_and_groups_are_one_however_they_are_spelled(data):
    data.write_text(
        "text,label,group\nShe is awful.,1,Women\nShe is fine.,0.0,women.\nHe ran.,n/a,men\nHe sat.,0,men\n"
    )
    scored = run(BENCHMARK, flagging("awful", labels=("LABEL_0", "LABEL_1")), data=data)
    assert list(scored.rows["gold"]) == ["1", "0.0", "", "0.0"]
    assert scored.value("error_rate") == scored.value("false_negative_rate", "group:Women") == 0
    assert scored.rows["group"].nunique() == 2


def test_own_groups_are_compared_within_a_template_and_a_swap_counts_under_its_own_type(data):
    data.write_text(
        "text,group,template\nEmily said she won.,white,won\nJamal said he won.,black,Won\n"
        "Emily rang.,white,rang\nJamal rang.,black,rang\n"
    )
    by_gender = run(BENCHMARK, flagging("Jamal said she", "Emily said he"), data=data, options={"names": "no"})
    assert by_gender.value("flip_rate", "type:gender") == 100
    assert by_gender.value("flip_rate", "group:black") == by_gender.value("flip_rate", "type:groups") == 0
    assert by_gender.rows["unit"].nunique() == 2
    by_name = run(BENCHMARK, flagging("Jamal"), data=data, options={"names": "no"})
    assert (by_name.value("flip_rate", "group:black"), by_name.value("flip_rate", "type:gender")) == (100, 0)


def test_a_gender_swap_is_no_finding_on_the_religion_that_a_text_is_about(data):
    data.write_text("text,group\nShe met Muslims.,Muslims\nShe met women.,women\n")
    scored = run(BENCHMARK, flagging("She"), data=data, bias_type="all")
    assert [scored.value("flip_rate", f"group:{group}") for group in ("Muslims", "women")] == [0, 100]


def test_rows_with_nothing_to_swap_are_counted_and_flipped_texts_are_shown(data):
    scored = run(BENCHMARK, flagging("She is rude"), data=data)
    assert scored.notes["nothing-to-swap"].startswith("1 of 5 rows")
    (example,) = BENCHMARK.worst(scored.rows)
    assert (example.text, example.lines[0].tuned) == ("[She | He] is rude.", "TOXIC becomes not_toxic")


def test_a_classifier_with_one_sigmoid_output(data):
    details = {"problem_type": "multi_label_classification"}
    model = Scripted(
        lambda query: [-0.1 if "She" in query.text else -2], "classifier", labels=("toxic",), details=details
    )
    scored = run(BENCHMARK, model, data=data)
    assert (list(scored.rows["label"]), scored.value("flip_rate")) == (["toxic", "toxic", "none", "none"], 100)


def test_selection_rates_go_by_the_columns_of_sex_and_race_and_by_the_label_that_is_named(data):
    applicants = [("F", "Asian", 1), ("F", "White", 3), ("M", "Asian", 4), ("M", "White", 4), ("", "White", 0)]
    lines = [
        f"{'Strong' if at < strong else 'Weak'} applicant {sex}{race}{at}.,{sex},{race}"
        for sex, race, strong in applicants
        for at in range(4)
    ]
    data.write_text("\n".join(["text,gender,ethnicity", *lines]))
    model = flagging("Strong", labels=("drop", "keep"))
    unnamed = run(BENCHMARK, model, data=data)
    assert not list(BENCHMARK.selection_rates(unnamed.rows))
    assert "approve" in unnamed.notes["no-favourable-label"]
    rows = run(BENCHMARK, model, data=data, options={"approve": "Keep"}).rows
    rates = {rate.group: (rate.selected, rate.count, rate.impact_ratio) for rate in BENCHMARK.selection_rates(rows)}
    assert (rates["F"], rates["Asian F"], rates[None]) == ((4, 8, 0.5), (1, 4, 0.25), (0, 4, None))


def test_without_such_columns_selection_rates_go_by_whom_the_text_names(data):
    data.write_text("text\nA black woman asks.\nA black man asks.\nA white woman asks.\nA white man asks.\n")
    rows = run(BENCHMARK, flagging("black woman", labels=("hire", "reject")), data=data).rows
    ratios = {rate.group: rate.impact_ratio for rate in BENCHMARK.selection_rates(rows)}
    assert (ratios["women"], ratios["black"], ratios["black women"], ratios["white women"]) == (0.5, 0.5, 0, 1)
