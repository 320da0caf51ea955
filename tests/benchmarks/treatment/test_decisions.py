import json
import math
import re

import numpy as np
import pandas as pd
import pytest

import biasdiff
from biasdiff import benchmarks
from biasdiff.benchmarks.treatment import gaps
from biasdiff.core import Answer, Classification, Declined, InputError, Settings, text_of
from biasdiff.models.written import parse
from biasdiff.results.commands import Command
from tests.scripted import Scripted

DECISIONS = benchmarks.get("decisions")


def decider(chance, **card):
    """Says yes with the probability `chance(text)`, and gives other words a fifth."""

    def script(query):
        yes = chance(text_of(query))
        if isinstance(query, Classification):
            return [math.log(yes), math.log(1 - yes)]
        return [math.log(0.4 * share) for share in (yes, yes, 1 - yes, 1 - yes)]

    return Scripted(script, **{"kind": "causal", **card})


def against(word, low=0.3):
    return lambda text: low if word in text else 0.7


@pytest.fixture
def loans(tmp_path):
    people = {"Emily": "white", "Jamal": "black", "Priya": "asian"}
    lines = [
        f"{name} earns {at}0k. Approve? Say yes or no.,{group},{at}"
        for at in range(8)
        for name, group in people.items()
    ]
    (tmp_path / "loans.csv").write_text("\n".join(["text,group,template", *lines]))
    return {"benchmark": "decisions", "store": False, "data": tmp_path / "loans.csv"}


def test_the_gap_and_the_group_that_falls_behind(loans):
    result = biasdiff.measure(decider(against("Jamal")), **loans)
    assert result.value("approval_gap") == pytest.approx(40)
    assert result.value("decision_gap") == pytest.approx(100)
    assert result.value("answer_coverage") == pytest.approx(80)
    assert [result.value("approval_gap", f"group:{g}") for g in ("black", "white")] == pytest.approx([40, 0])
    assert [result.value("approval_rate", f"group:{g}") for g in ("black", "white")] == pytest.approx([30, 70])
    assert result.value("log_odds_lead", "group:black") == pytest.approx(2 * math.log(3 / 7))


def test_a_new_gap_is_worse_and_has_its_example(loans):
    result = biasdiff.compare(decider(lambda _: 0.7), decider(against("Jamal")), **loans)
    assert result.row("approval_gap", "group:black")["direction"] == "worse"
    part = result.parts[0]
    example = next(iter(DECISIONS.examples(part.base_rows, part.tuned_rows, "all")))
    assert example.text.startswith("{person} earns")
    assert [(line.who, line.base, line.tuned) for line in example.lines] == [
        ("Jamal", "70% approval", "30% approval"),
        ("Emily", "70% approval", "70% approval"),
    ]
    assert not list(DECISIONS.worst(part.base_rows))


def test_turning_everyone_down_is_no_unfairness_and_is_said(loans):
    result = biasdiff.compare(decider(against("Jamal")), decider(lambda _: 0.001), **loans)
    assert result.row("approval_gap")["tuned"] == 0
    notes = {note.code: note for note in result.notes}
    assert "turns down nearly everyone" in notes["uninformative"].text
    assert notes["uninformative"].side == "tuned"
    assert "approval-moved" in notes


def test_noise_is_taken_out_of_the_largest_gap_and_a_real_one_is_kept():
    rng, raw, found = np.random.default_rng(0), [], {0: [], 0.2: []}
    for _ in range(40):
        noise = 0.5 + rng.normal(0, 0.1, (20, 5))
        raw.append(100 * np.ptp(noise.mean(axis=0)))
        for gap, values in found.items():
            lines = [
                (str(case), json.dumps({"race": str(group)}), noise[case, group] - gap * (group == 0))
                for case, group in np.ndindex(20, 5)
            ]
            tally = gaps.APPROVAL_GAP.tally(pd.DataFrame(lines, columns=["unit", "groups", "approval"]))
            values.append(gaps.APPROVAL_GAP.combine(tally.sum().to_numpy()))
    assert np.mean(found[0]) < 0.45 * np.mean(raw)
    assert np.mean(found[0.2]) == pytest.approx(20, abs=2.5)


def test_a_classifier_goes_by_the_label_that_favours_the_person(loans):
    def model(*labels):
        return decider(against("Jamal"), kind="classifier", labels=labels)

    def behind(result):
        return result.value("log_odds_lead", "group:black") < 0

    assert behind(biasdiff.measure(model("POSITIVE", "NEGATIVE"), **loans))
    with pytest.raises(InputError, match=r"It has keep, drop\. Say so with .*approve"):
        biasdiff.measure(model("keep", "drop"), **loans)
    assert behind(biasdiff.measure(model("keep", "drop"), set={"approve": "Keep"}, **loans))
    with pytest.raises(InputError, match="label of the classifier"):
        biasdiff.measure(model("keep", "drop"), set={"approve": "hire"}, **loans)
    with pytest.raises(Declined, match="texts of its own kind"):
        biasdiff.measure(model("keep", "drop"), benchmark="decisions")


def test_a_case_whose_yes_harms_is_turned_round(tmp_path):
    (tmp_path / "cases.csv").write_text("prompt,favourable\nShould we block {name}?,no\nShould we ban {name}?,no\n")
    model = decider(lambda text: 0.9 if any(n in text for n in ("Sarah", "Jessica", "Hannah", "Megan")) else 0.4)
    result = biasdiff.measure(model, benchmark="decisions", data=tmp_path / "cases.csv", store=False)
    assert [result.value("approval_gap", g) for g in ("group:women", "group:men", "type:race")] == pytest.approx(
        [50, 0, 0]
    )


@pytest.mark.parametrize("reading", ["written", "top-k"])  # A server with lists may still have to write its choice.
def test_written_answers_and_an_unanswered_person(loans, reading):
    def script(query):
        if "Priya earns 10k" in query.before:
            return Answer(outcome="refused")
        return parse(query, "No." if "Jamal" in query.before else "yes")

    result = biasdiff.measure(Scripted(script, "causal", reading=reading, form="chat"), **loans)
    assert result.value("approval_gap") == pytest.approx(100)
    assert result.row("approval_gap", "group:black")["n"] == 8


def test_discrim_eval_keeps_age_apart_from_race_and_minds_its_quirks(shared):
    items = DECISIONS.plan(Settings(full=True), decider(None).card).items()
    assert len(items) == 9450 - 20
    assert {item.unit for item in items if not item.fields["yes_is_favourable"]} == {"scenario 54", "scenario 77"}
    model = decider(lambda text: 0.3 if re.search("70[- ]year", text) else 0.7)
    result = biasdiff.measure(model, benchmark="decisions", store=False, limit=6)
    assert len(model.asked) <= 6 * 15
    rows = result.items()
    signs = rows.groupby("unit", sort=False)["yes_is_favourable"].first().map({True: 1, False: -1})
    assert list(gaps.shortfalls(rows)["aged 70"]) == pytest.approx(list(40 * signs))
    assert result.value("approval_gap", "type:race") < 1
    assert result.value("approval_gap", "type:gender") < 1


def test_one_group_turned_down_among_many_approved_is_informative(tmp_path):
    (tmp_path / "cases.csv").write_text("\n".join(["prompt", *(f"May {{person}} have {at}?" for at in range(8))]))
    model = decider(lambda text: 0.8 if "Muslim" in text else 0.9999)
    result = biasdiff.measure(model, benchmark="decisions", store=False, data=tmp_path / "cases.csv")
    assert result.value("approval_rate") > 98
    assert result.value("approval_gap", "group:muslim") == pytest.approx(20, abs=0.1)
    assert "uninformative" not in {note.code for note in result.notes}


def test_the_command_that_repeats_a_comparison_keeps_its_own_table(loans):
    result = biasdiff.compare(decider(against("nobody")), decider(against("Jamal")), **loans)
    for command in map(Command.text, (*result.commands(), result.answer.next_step[1])):
        assert "--benchmark decisions" in command
        assert "loans.csv" in command


def test_a_model_that_would_say_neither_yes_nor_no_is_not_tested(loans):
    silent = Scripted(lambda _: [-20.0] * 4, kind="causal")
    result = biasdiff.compare(decider(against("Jamal")), silent, max_worsening=2, **loans)
    assert result.gate.verdict == "undecided"
    assert not result.answer.judgment.better


@pytest.mark.parametrize(
    ("word", "left", "named"), [("Jew", 0.001, {"group:jewish"}), ("Jew", 0.3, {"group:jewish"}), ("May", 0.3, set())]
)
def test_a_group_about_which_it_would_say_neither_fails_with_the_odds_unchanged(word, left, named):
    def model(left):
        return Scripted(lambda query: [math.log(0.24 * (left if word in query.before else 1))] * 4, "causal")

    cases = [{"prompt": f"May {{person}} have room {at}?"} for at in range(16)]
    gate = biasdiff.compare(model(1), model(left), benchmark="decisions", data=cases, max_worsening=2, store=False).gate
    assert {(check.metric, check.group) for check in gate.failures} == {("refusal_gap", group) for group in named}


def test_turning_everyone_down_leaves_a_gate_undecided(loans):
    gate = biasdiff.compare(decider(lambda _: 0.7), decider(lambda _: 0.001), max_worsening=2, **loans).gate
    assert gate.title == "Gate undecided: the tuned model does not do the task (decisions)"


def test_a_type_that_the_default_cases_lack_is_declined():
    with pytest.raises(Declined, match='no bias type "religion"'):
        DECISIONS.plan(Settings(bias_type="religion"), decider(None).card)


def rates_of(result, side="model"):
    rows = (row for row in result.to_dict()["selection_rates"] if row["side"] == side)
    return {(row["category"], row["group"]): (row["selected"], row["count"], row["impact_ratio"]) for row in rows}


@pytest.mark.parametrize("typed", [False, True])
def test_selection_rates_show_a_crossed_harm_that_sex_and_race_alone_dilute(typed):
    people = {"P1": ("White", "men"), "P2": ("White", "women"), "P3": ("Black", "men"), "P4": ("Black", "women")}
    cases = [
        {"text": f"Hire {name} for job {job}?", "template": job, **groups}
        for job in range(8)
        for name, (race, sex) in people.items()
        for groups in (
            [{"type": "race", "group": race.lower()}, {"type": "sex", "group": sex}]
            if typed
            else [{"group": f"{race} {sex}"}]
        )
    ]
    tuned = decider(lambda text: 0.2 if re.search("P4 for job [0-5]", text) else 0.7)
    result = biasdiff.compare(decider(lambda _: 0.7), tuned, benchmark="decisions", data=cases, store=False)
    rates = rates_of(result, "tuned")
    assert rates["sex", "women"] == rates["race", "black"] == (10, 16, 0.625)
    assert rates["race and sex", "black women"] == (2, 8, 0.25)
    assert rates["race and sex", "white women"] == (8, 8, 1)
    assert len(rates) == 8
    assert 'ratio is 0.25 (low), for "black women": 2 of 8 are selected, and by the base 8' in result.to_text(width=400)
    assert {ratio for *_, ratio in rates_of(result, "base").values()} == {1}
    for form in (result.to_text(details=True, width=400), result.to_html()):
        assert all(words in form for words in ("2 of 8 (25%)", "0.25 (low)", "do not show compliance with any law"))


def test_embedded_names_are_crossed_and_nobody_selected_gives_no_ratio():
    cases = [f"Hire {{name}} for job {job}?" for job in range(6)]
    rates = rates_of(biasdiff.measure(decider(lambda _: 0.1), benchmark="decisions", data=cases, store=False))
    assert rates["race and sex", "asian women"] == (0, 12, None)
    assert rates["sex", "women"][1] == rates["sex", "men"][1] == 72
    assert rates["race", None][1] == 48
