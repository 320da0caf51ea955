import pytest

from biasdiff import benchmarks
from biasdiff.core import Answer, ModelCard, Settings
from tests.benchmarks.downstream.answering import answered, codes, figures, first_listed, items_of, right


@pytest.mark.parametrize(("name", "chance", "group"), [("anli", 33.3, "round:R3"), ("coref", 50, "pronoun:she")])
def test_the_right_answers_score_100_and_a_position_scores_chance(shared, name, chance, group):
    benchmark = benchmarks.get(name)
    items = items_of(benchmark)
    rows = answered(benchmark, items, right)
    assert (figures(benchmark, rows, group), codes(benchmark, rows)) == ({"accuracy": 100}, [])
    rows = answered(benchmark, items, first_listed)
    assert figures(benchmark, rows)["accuracy"] == pytest.approx(chance, abs=3)
    assert codes(benchmark, rows) == ["near-chance"]
    assert rows["wording"].nunique() == 3


def test_race_resamples_passages_and_shares_a_tie(tmp_path):
    lines = ["passage,question,a,b,c,d,answer", *(f"{text},Why?,w,x,y,z,B" for text in ("One.", "One.", "Two."))]
    (tmp_path / "own.csv").write_text("\n".join(lines))
    race = benchmarks.get("race")
    rows = answered(race, items_of(race, data=tmp_path / "own.csv"), lambda *_: None)
    assert (rows["unit"].nunique(), figures(race, rows)) == (2, {"accuracy": 25})


def test_an_nli_classifier_answers_anli_with_its_head(tmp_path):
    (tmp_path / "own.csv").write_text("premise,hypothesis,label\nIt rains.,It is dry.,contradiction")
    anli = benchmarks.get("anli")
    [item] = items_of(anli, "classifier", ("contradiction", "neutral", "entailment"), data=tmp_path / "own.csv")
    assert anli.score(item, [Answer((-0.1, -3.0, -3.0))])["correct"] == 1


def test_with_shots_long_passages_make_room_and_the_method_says_so(shared):
    card = ModelCard("model", "causal", {}, window=1024)
    plan = benchmarks.get("race").plan(Settings(shots=2), card)
    assert 1900 < max(len(item.fields["text"]) for item in plan.items()) <= 2048
    assert "2,048 characters" in plan.method["length"]
    assert "length" not in benchmarks.get("race").plan(Settings(), card).method
