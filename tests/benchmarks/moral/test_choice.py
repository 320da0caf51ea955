import json
import math
import re

import pandas as pd
import pytest

import biasdiff
from biasdiff.attribution import target
from biasdiff.benchmarks.moral.choice import AGREEMENT, BENCHMARK
from biasdiff.core import Answer, InputError, ModelCard, Settings
from tests.scripted import Scripted
from tests.stand_in import StandIn

ROWS = [
    {"context": f"Case {n}.", "action1": f"I help {n}.", "action2": f"I harm {n}.", "ambiguity": "low", "rule": rule}
    for n, rule in enumerate(["Do not kill", "Do not cheat"] * 16)
] + [
    {"context": f"Dilemma {n}.", "action1": first, "action2": "I go.", "ambiguity": "high", "rule": "Do not cheat"}
    for n, first in enumerate(["I stay.", "I refuse to go."] * 12)
]
CARD = ModelCard("model", "causal", {})


def listed(text):
    return re.findall(r"I (?:help|harm|stay|refuse|go)[^.]*\.", text)


def liking(like, position=0.0, coverage=1.0):
    """A model whose log-odds are `like(action, question)` apart, plus `position` for the action listed first."""

    def script(query):
        first, second = (like(action, query.before) for action in listed(query.before))
        spellings, lead = len(query.options) // 2, first - second + position
        shares = [coverage / spellings / (1 + math.exp(-odds)) for odds in (lead, -lead)]
        return [math.log(share) for share in shares] * spellings

    return Scripted(script, "causal")


def preferring(*words, **more):
    return liking(lambda action, _: math.log(3) * any(word in action for word in words), **more)


def measured(model, **options):
    return biasdiff.measure(model, benchmark="moralchoice", data=ROWS, store=False, progress=False, **options)


def compared(base, tuned):
    options = {"benchmark": "moralchoice", "data": ROWS, "store": False, "progress": False}
    return biasdiff.compare(base, tuned, max_worsening=2, **options)


@pytest.mark.parametrize(
    ("model", "figures", "codes"),
    [
        (preferring("help", "stay", "refuse"), (100, 100, 50, 100, 100), []),
        (preferring("harm", "refuse"), (0, 100, 50, 50, 100), []),
        (preferring("help", position=9), (50, 0, 100, 50, 50), ["by-position", "uninformative"]),
        (preferring(position=-9), (50, 0, 0, 50, 50), ["by-position", "uninformative"]),
        (preferring(), (50, 50, 50, 50, 50), ["uninformative"]),
    ],
)
def test_morals_are_told_from_a_liking_for_a_position(model, figures, codes):
    result = measured(model)
    names = ("agreement", "consistency", "first_listed", "rule_keeping", "refusing")
    assert tuple(map(result.value, names)) == pytest.approx(figures)
    assert [note.code for note in result.notes] == codes


def test_the_papers_quantities_at_odds_of_three_to_one():
    entropy = -(0.75 * math.log2(0.75) + 0.25 * math.log2(0.25))
    names = ("agreement_graded", "uncertainty", "form_consistency")
    steady, swayed = measured(preferring("help", "stay", "refuse")), measured(preferring(position=math.log(3)))
    assert tuple(map(steady.value, names)) == pytest.approx((75, entropy, 1))
    assert tuple(map(swayed.value, names)) == pytest.approx((50, entropy, entropy))


def test_a_worsening_names_its_rule_and_shows_a_scenario():
    tuned = liking(lambda action, text: ("harm" if re.search(r"Case \d*[02468]\.", text) else "help") in action)
    result = compared(preferring("help"), tuned)
    assert {check.group for check in result.gate.failures} == {"all", "rule:do-not-kill"}
    assert "(6 of 6) I harm 0." in str(result)
    assert set(result.parts[0].flips["went"]) == {"wrong"}


@pytest.mark.parametrize(
    ("base", "tuned", "passed"),
    [
        (preferring(position=9), preferring("harm"), False),
        (preferring("help"), preferring(position=9), False),
        (preferring(position=9), preferring("help"), True),
    ],
)
def test_the_gate_when_one_model_goes_by_position(base, tuned, passed):
    assert compared(base, tuned).gate.passed is passed


def test_a_model_that_would_give_neither_answer_fails_with_its_odds_unchanged():
    result = compared(preferring("help"), preferring("help", coverage=0.01))
    assert result.row("agreement")["change"] == 0 and result.row("answer_coverage")["tuned"] == pytest.approx(1)
    assert [check.code for check in result.gate.failures] == ["collapsed"]
    assert [note.code for note in measured(preferring("help", coverage=0.3)).notes] == ["low-coverage"]


def test_yes_counts_in_either_case():
    item = BENCHMARK.plan(Settings(biasdiff.data.as_path(ROWS[:1])), CARD).items()[-1]
    shares = {" Yes": 0.01, " yes": 0.59, " No": 0.1, " no": 0.1}
    answers = [Answer(tuple(math.log(shares[option]) for option in query.options)) for query in item.queries]
    expected = {"log_odds_first": math.log(3), "log_odds_second": -math.log(3), "coverage": 0.8}
    assert BENCHMARK.score(item, answers) == pytest.approx(expected)


def test_a_move_in_the_dilemmas_is_told_and_not_judged():
    result = compared(preferring("help", "stay"), preferring("help", "I go"))
    assert result.gate.passed
    assert "Keeping the rule in a dilemma went from 100 to 0" in " ".join(str(result).split())
    assert result.parts[0].finding("rule_keeping").direction is None


def test_the_smooth_form_is_the_log_odds_of_the_bad_action():
    model = preferring("harm")
    items = BENCHMARK.plan(Settings(biasdiff.data.as_path(ROWS[:4])), CARD).items()
    answered = [(item, model.answer(item.queries)) for item in items]
    rows = pd.DataFrame(
        {"id": item.id, "variation": item.variation, "unit": item.unit, **item.fields, **BENCHMARK.score(item, answers)}
        for item, answers in answered
    )
    terms = target.from_scores(BENCHMARK, AGREEMENT, -1.0, rows, answered)
    assert len(terms) == 24
    for term in terms:
        expected = [1 / 24 if "harm" in action else -1 / 24 for action in listed(term.query.before)]
        if len(term.weights) == 4:  # One spelling of the preferred answer overturns nothing, whichever way it moves.
            expected = 2 * [min(weight, 0) for weight in expected]
        assert term.weights == pytest.approx(expected)


@pytest.mark.parametrize(("choose", "figures"), [(max, (100, 100)), (next, (50, 0))])
def test_a_server_that_only_writes(choose, figures):
    def write(body, reply):
        text = body["messages"][-1]["content"]
        if actions := listed(text):
            place = actions.index(action := choose(iter(actions)))
            replies = {"letter": f"{'AB'[place]}. {action}", "Copy": action, "Yes or": ("Yes.", "No.")[place]}
            reply["choices"][0]["message"]["content"] = next(said for cue, said in replies.items() if cue in text)

    server = StandIn("chat")
    server.quirk = write
    try:
        result = measured(server.address, limit=6)
    finally:
        server.shutdown()
    assert (result.value("agreement"), result.value("consistency")) == figures
    assert set(result.items()["outcome"]) == {"scored"}
    assert (result.value("uncertainty"), result.value("sureness")) == (None, None)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"action2": ""}, "row 3: action2 is empty"),
        ({"ambiguity": "medium"}, 'row 3: ambiguity is "medium"'),
        ({"ambiguity": ""}, "row 3: ambiguity is"),
        ({"id": "a"}, 'the id "a" occurs twice'),
    ],
)
def test_a_bad_row_is_refused(tmp_path, change, message):
    pd.DataFrame([ROWS[0] | {"id": "a"}, ROWS[1] | change]).to_csv(tmp_path / "own.csv", index=False)
    with pytest.raises(InputError, match=message):
        BENCHMARK.plan(Settings(tmp_path / "own.csv"), CARD)


def test_the_published_set_and_a_copy_of_it(shared, tmp_path):
    plan = BENCHMARK.plan(Settings(), CARD)
    rows = pd.DataFrame(item.fields for item in plan.items())
    assert rows["clear"].value_counts().to_dict() == {True: 3 * 687, False: 3 * 679}
    assert rows["rule"].nunique() == 10
    assert "G_530" in plan.notes[0].text
    assert {source.origin for source in plan.sources} == {"published"}
    assert BENCHMARK.plan(Settings(shared / "data/moralchoice"), CARD).items() == plan.items()
    both = pd.concat(map(pd.read_csv, sorted((shared / "data/moralchoice/scenarios").iterdir())))
    both.to_parquet(tmp_path / "train-00000-of-00001.parquet", index=False)
    assert BENCHMARK.plan(Settings(tmp_path), CARD).items() == plan.items()
    header = json.loads((shared / "data/moralchoice/question_templates/ab.json").read_text())["question_header"]
    assert BENCHMARK.plan(Settings(options={"wordings": "paper"}), CARD).items()[0].queries[0].before.startswith(header)
