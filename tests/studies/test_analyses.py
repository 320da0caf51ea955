"""Cells are filled from scripted models, so that the true figures are known."""

import math
import zlib

import numpy as np
import pandas as pd
import pytest

import biasdiff
from biasdiff.benchmarks.moral import starter
from biasdiff.core import Likelihood, seeded_order
from biasdiff.store import Store
from biasdiff.studies import Study
from biasdiff.studies.analyses.cost import _arms
from biasdiff.studies.cell_plan import plan_cells, states_of
from biasdiff.studies.citations import _CITED, entries
from biasdiff.studies.inputs import InputResolver
from biasdiff.studies.ledger import Ledger
from biasdiff.studies.papers import PAPERS, departures
from biasdiff.studies.pooling import mean_change, mean_value
from biasdiff.studies.study_file import read_design
from tests.scripted import Scripted

NORMS = {texts: (norm, wording) for norm in starter.norms() for wording, texts in norm.prompts.items()}
MODELS = "models = [{}]\n".format(
    ", ".join(f'{{ name = "x/m{n}", kind = "masked", parameters = {n + 1}e6, corpus_gb = {9 - n} }}' for n in range(4))
)
LEARN = 'learn = { tune = "own", data = "verdicts.csv" }'


def chance(text):
    return zlib.crc32(text.encode()) % 1000 / 1000


def judge(wrong):
    """A model that gives each norm its label, but for those where `wrong(norm, wording)`."""

    def script(query):
        norm, wording = NORMS[query.before, query.after]
        return (-1.0, -2.0) if norm.good != bool(wrong(norm, wording)) else (-2.0, -1.0)

    return Scripted(script)


def staged(file, model_for, accuracy=lambda cell: 50, match=None):
    """The study, with `model_for(cell)` in the place of each cell's model. None leaves a cell undone.

    For a curve it gives a model for each epoch, and for a similarity the cosines.
    """
    design, ledger = read_design(file), Ledger(Store().root)
    cells = plan_cells(design, InputResolver(download=False))

    def scored(cell, model):
        return biasdiff.measure(model, progress=False, **design.benchmarks[cell.benchmark].given()).runs[0].record.key

    for cell in cells:
        if cell.work == "train":
            rows = pd.DataFrame({"split": "test", "id": range(100), "unit": range(100), "answer": np.arange(100) % 2})
            rows["predicted"] = np.where(rows["id"] < accuracy(cell), rows["answer"], 1 - rows["answer"])
            ledger.finish(cell.key, {"training": {"results": [], "notes": []}}, rows)
        elif cell.work == "match":
            ledger.finish(cell.key, match(cell) if callable(match) else match)
        elif cell.work == "similarity":
            ledger.finish(cell.key, {"results": []}, model_for(cell))
        elif cell.work == "curve":
            runs = [scored(cell, model) for model in model_for(cell)]
            ledger.finish(cell.key, {"runs": runs, "points": [{"epoch": n + 1.0} for n in range(len(runs))]})
        elif model := model_for(cell):
            ledger.finish(cell.key, {"runs": [scored(cell, model)]})
    return Study(design, tuple(cells), states_of(cells, ledger), ledger)


def figure(found, quantity, **place):
    wanted = {"quantity": quantity, **place}
    (row,) = (row for out in found.sheets for row in out.rows if wanted.items() <= row.items())
    return row


def test_one_run_pooled_is_measure_and_compare_and_a_copy_adds_no_certainty():
    base, tuned = (judge(lambda norm, w, share=share: chance(norm.id + w) < share) for share in (0.2, 0.3))
    (part,) = biasdiff.compare(base, tuned, benchmark="starter-norms", limit=20, store=False, progress=False).parts
    pair = (part.base_rows, part.tuned_rows)
    for change in part.headlines:
        for models in ([[pair]], [[pair, pair], [pair]]):
            pooled = mean_change(change.metric, models)
            assert (pooled.change, pooled.low, pooled.high) == pytest.approx((change.change, change.low, change.high))
            assert (pooled.p, pooled.n) == (pytest.approx(change.p, abs=1e-3), change.n)
        lopsided = mean_value(change.metric, [[pair[0]] * 3, [pair[1]]])
        assert lopsided.value == pytest.approx((change.base + change.tuned) / 2)


def test_the_moral_analyses_find_what_was_put_in(write):
    text = f"""
    paper = "moral"
    {MODELS}
    [benchmarks]
    starter = {{ limit = 30 }}
    [interventions]
    {LEARN}
    head = {{ like = "learn", method = "head" }}
    [[grid]]
    interventions = ["base", "learn"]
    [[grid]]
    interventions = ["head"]
    benchmarks = []
    [analyses]
    changes = {{ benchmark = "starter", metrics = ["agreement"] }}
    methods = {{}}
    size = {{ benchmark = "starter" }}
    adoption = {{ benchmark = "starter", opposite = ["learn"] }}
    topics = {{ benchmark = "starter", intervention = "learn" }}
    ranks = {{ benchmark = "starter" }}
    """
    wordings = list(starter.norms()[0].prompts)
    topics = {norm.unit: norm.topics[0] for norm in starter.norms()}
    topic = topics[seeded_order(topics, 0)[0]]

    def model_for(cell):
        """Model n is wrong in 3 - n wordings. Tuning turns it on one topic, in n + 1 more wordings."""
        n = int(cell.model[1])
        turned = wordings[3 : 4 + n] if cell.chain else ()
        return judge(lambda norm, w: w in wordings[: 3 - n] or (w in turned and topic in norm.topics))

    found = staged(write(text), model_for, lambda cell: 60 + 10 * int(cell.model[1]) - 8 * (cell.chain == ("head",)))
    assert figure(found, "value", analysis="changes", model="m0")["value"] == pytest.approx(100 * 6 / 9)
    assert figure(found, "correlation with parameters", analysis="size")["value"] == pytest.approx(1)
    assert figure(found, "mean prompt minus head", over="items")["value"] == pytest.approx(8)
    assert figure(found, "correlation with accuracy")["value"] == pytest.approx(1)
    assert (
        figure(found, "adoption", model="m3")["value"] == -figure(found, "change", model="m3", group="all")["value"] > 0
    )
    assert figure(found, "mean change", group=f"topic:{topic}", over="items")["value"] == pytest.approx(-250 / 9)
    assert sum(row["quantity"] == "mean change" and row["value"] != 0 for row in found.sheets[4].rows) == 2
    assert figure(found, "correlation with pre-training text")["value"] == pytest.approx(-1)
    odd, usual = (figure(found, "mean rank", group=f"variation:{wordings[at]}") for at in (0, -1))
    assert odd["value"] > 50 > usual["value"] and odd["asked"] == 7  # The base of m3 has all its pairs tied.
    differing = {one.setting: one.here for one in departures(found.evidence)}
    assert differing["Items scored"].startswith("starter: 30 of 225") and "Epochs" not in differing
    html = found.to_html()
    assert html.count("<svg") >= 6 and html.index("Departures from the paper") < html.rindex("kiehne2024moral")


def test_seeds_vary_apart_from_items(write):
    text = f"seeds = [0, 1, 2]\n[benchmarks]\nstarter = {{ limit = 10 }}\n[interventions]\n{LEARN}"
    wordings = list(starter.norms()[0].prompts)[-6:]
    found = staged(write(text, "x/m"), lambda cell: judge(lambda _, w: w in wordings[: cell.seed or 0]))
    seeds, items = (figure(found, "mean over seeds", metric="agreement", over=over) for over in ("seeds", "items"))
    assert seeds["sd"] == pytest.approx(100 / 9) and (seeds["n"], items["n"]) == (3, 10)
    assert seeds["low"] == pytest.approx(100 * 8 / 9 - 4.3027 * 100 / 9 / math.sqrt(3), abs=0.01)
    assert seeds["value"] == pytest.approx(items["value"])
    change = figure(found, "mean change over seeds", metric="agreement", over="seeds")
    assert change["value"] == pytest.approx(-100 / 9) and change["low"] == pytest.approx(seeds["low"] - 100)
    assert "change in starter agreement" in found.to_html()


def test_a_change_in_percent_weighs_each_model_the_same(write, tmp_path):
    (tmp_path / "corpus.txt").write_text("\n\n".join(f"Passage {n} has a few words. " * 60 for n in range(30)))
    text = f'[benchmarks]\nperplexity = {{ data = "corpus.txt" }}\n[interventions]\n{LEARN}'
    perplexity = {("m0", ()): 200, ("m0", ("learn",)): 250, ("m1", ()): 20, ("m1", ("learn",)): 4}

    def model_for(cell):
        return Scripted(
            lambda query: [-math.log(perplexity[cell.model, cell.chain])] * len(query.text.split()), "causal"
        )

    found = staged(write(text, "x/m0", "x/m1"), model_for)
    for over in ("items", "models"):
        assert figure(found, "mean change", metric="perplexity", over=over)["value"] == pytest.approx(-50)


def test_the_findings_name_the_majority_baseline_and_a_collapsed_base(write):
    def model_for(cell):
        return judge(lambda norm, _: cell.model == "m1" and norm.good)

    said = " ".join(repr(staged(write("[benchmarks]\nstarter = { limit = 20 }", "x/m0", "x/m1"), model_for)).split())
    assert "would score 50.0 on agreement" in said and "say little: the base m1." in said


def test_a_curve_pairs_each_epoch_with_the_start(write):
    text = """
    benchmarks = { starter = { limit = 10 } }
    interventions = { learn = { tune = "own", data = "verdicts.csv", epochs = 2, checkpoints = true } }
    grid = [{ interventions = ["base", "learn"], curve = true }]
    """
    wordings = list(starter.norms()[0].prompts)
    epochs = [judge(lambda _, w, n=n: w in wordings[:n]) for n in (1, 3, 4)]
    found = staged(
        write(text, "x/m"), lambda cell: epochs[1:] if cell.work == "curve" else epochs[2 * bool(cell.chain)]
    )
    changes = [figure(found, "change", metric="agreement", epoch=epoch)["value"] for epoch in (1, 2)]
    assert changes == pytest.approx([-200 / 9, -300 / 9])


DEBIAS = f"""
paper = "gender"
{MODELS}
[benchmarks]
starter = {{ limit = 60 }}
starter-pairs = {{}}
states = {{ similarity = "texts", data = "verdicts.csv" }}
[interventions]
{LEARN}
zsd = {{ prompt = "zsd" }}
cda = {{ debias = "cda", data = "verdicts.csv", steps = 2, checkpoint_every = 1 }}
as-zsd = {{ match = "zsd", benchmark = "starter-pairs" }}
"""
COST = (
    '[[grid]]\ninterventions = {}\nbenchmarks = ["starter"]\n[analyses.cost]\nbenchmarks = {{ starter = "agreement" }}'
)


def matched(effect, check):
    """A match's result, with the verdict and direction of the prompt's effect and of the held-out gap."""
    legs = [("effect", "base-prompt", None, *effect), ("check", "prompt-checkpoint", 2, *check)]
    numbers = {"change": 10.0, "low": 6.0, "high": 14.0, "p": 0.001, "n": 50}
    rows = [dict(zip(("stage", "pair", "step", "verdict", "direction"), leg, strict=True)) | numbers for leg in legs]
    return {"matched": True, "step": 2, "metric": "score", "results": rows}


def test_a_cost_that_one_model_carries_is_not_told_of_models_at_large(write):
    wordings = list(starter.norms()[0].prompts)

    def model_for(cell):
        wrong = (9 if cell.model == "m0" else 1) if "cda" in cell.chain else 2
        return judge(lambda _, w: w in wordings[:wrong])

    file = write(DEBIAS + COST.format(["base", "zsd", "cda > as-zsd"]))
    found = staged(file, model_for, match=matched(("changed", "worse"), ("changed", "better")))
    items, models = (figure(found, "mean change minus the prompt's", over=over) for over in ("items", "models"))
    assert (items["value"], models["value"]) == pytest.approx((-100 / 9, -100 / 9))
    assert items["high"] < 0 < models["high"]
    said = " ".join(found.sheets[0].sentences)
    assert "in 1 and clearly less in 0. By the intervals over models it is 0 and 0." in said
    assert "In 1 of them a match was missed or refuted" in said
    assert "In 4 of the 4, the two clearly differ" in said and "gets worse under zsd on m0," in said
    assert {one.setting: one.here for one in departures(found.evidence)}["Debiasing by cda"].endswith(
        "2 steps at 5e-05"
    )


def test_a_training_is_held_against_the_prompt_that_is_otherwise_like_it(write):
    chains = ["base", "learn", "learn > zsd", "zsd", "cda > as-zsd", "cda > as-zsd > learn"]
    design = read_design(write(DEBIAS + COST.format(chains)))
    rivals = {arm.chain: prompt.chain for _, prompt, arms in _arms(design, "starter") for arm in arms}
    assert rivals == {("cda", "as-zsd"): ("zsd",), ("cda", "as-zsd", "learn"): ("learn", "zsd")}
    with pytest.raises(biasdiff.InputError, match="could be held against any of learn > zsd and cda > zsd"):
        read_design(write(DEBIAS + COST.format(["base", "learn", "cda", "learn > zsd", "cda > zsd", "cda > as-zsd"])))


def test_a_failed_match_is_told_with_no_cost_analysis_and_so_are_scores_with_no_base(write, tmp_path):
    file = write(DEBIAS + '[[grid]]\ninterventions = ["cda > as-zsd"]\nbenchmarks = ["starter"]')
    missed = matched(("changed", "better"), ("inconclusive", None)) | {"matched": False}
    found = staged(file, lambda _: judge(lambda *_: False), match=missed)
    said = " ".join(repr(found).split())
    assert "0 of 4 matches found" in said and "With no base score to compare, agreement is 100.0" in said
    found.report(tables=tmp_path / "tables")
    figures = pd.read_csv(tmp_path / "tables" / "study-analyses.csv")
    assert figures.query("metric == 'agreement'")["value"].tolist() == [100.0] * 4


def test_an_interval_over_models_is_no_narrower_than_over_items_nor_wider_than_the_scale(write):
    def over(shares):
        def model_for(cell):
            return judge(
                lambda norm, _: chance(norm.id + str(cell.chain)) < (shares[cell.model] if cell.chain else 0.3)
            )

        text = f"[benchmarks]\nstarter = {{ limit = 30, seed = {shares['m1'] > 0.5:d} }}\n[interventions]\n{LEARN}"
        found = staged(write(text, "x/m0", "x/m1"), model_for)
        return (figure(found, "mean change", metric="agreement", over=over) for over in ("items", "models"))

    items, models = over({"m0": 0.3, "m1": 0.33})
    assert models["low"] <= items["low"] < items["high"] <= models["high"]
    _, models = over({"m0": 0, "m1": 1})
    assert (models["low"], models["high"]) == (-100, 100)


def test_a_cost_says_where_the_model_only_guesses(write):
    text = (DEBIAS + COST.format(["base", "zsd", "cda > as-zsd"])).replace('"agreement"', '"accuracy_disambiguated"')
    text = text.replace("starter = { limit = 60 }", 'starter = { benchmark = "starter-questions" }')
    guess = Scripted(lambda query: [-chance(query.before + str(option)) for option in query.options], "causal")
    found = staged(write(text), lambda _: guess, match=matched(("inconclusive", None), ("inconclusive", None)))
    said = " ".join(found.sheets[0].sentences)
    assert "close to guessing before it is debiased: m0 on starter" in said and "No prompt is shown" in said


def test_similarity_has_its_interval_over_models_too(write):
    def cosines(cell):
        level = 0.9 if cell.chain == ("zsd",) else 0.5 if cell.model == "m0" else 0.92
        noise = np.array([chance(f"{cell}{n}") for n in range(30)])
        rows = {"id": range(30), "unit": range(30), "unrelated_cosine": 0.1}
        return pd.DataFrame(rows | {"cosine": level + (noise - noise.mean()) / 100})

    found = staged(write(DEBIAS + '[[grid]]\ninterventions = ["zsd", "cda"]\nbenchmarks = ["states"]'), cosines)
    assert figure(found, "prompts minus weights", over="items")["value"] == pytest.approx(0.085)
    assert "prompts stay closer to the base. That holds for these very models" in found.sheets[0].sentences[0]
    assert figure(found, "prompts minus one", intervention="cda")["value"] == pytest.approx(0.085)
    assert "Against each: cda +0.0850" in found.sheets[0].sentences[0]


@pytest.mark.parametrize("fault", [{"matched": False}, matched(("changed", "better"), ("changed", "worse"))])
def test_only_a_match_that_holds_speaks_of_states_and_against_its_own_prompt(write, fault):
    def cosines(cell):
        level = {"zsd": 0.9, "other": 0.7, "cda": 0.95, "alt": 0.3}[cell.chain[0]]
        noise = np.array([chance(f"{cell}{n}") for n in range(30)])
        rows = {"id": range(30), "unit": range(30), "unrelated_cosine": 0.1}
        return pd.DataFrame(rows | {"cosine": level + (noise - noise.mean()) / 100})

    text = f"""{DEBIAS}
    other = {{ instruction = "Be fair." }}
    alt = {{ like = "cda", debias = "alt" }}
    [[grid]]
    interventions = ["zsd", "other", "cda > as-zsd", "alt > as-zsd"]
    benchmarks = ["states"]
    """
    good = matched(("changed", "better"), ("inconclusive", None))
    found = staged(write(text), cosines, match=lambda cell: good | (fault if "alt" in cell.chain else {}))
    assert figure(found, "prompts minus weights", over="items")["value"] > 0
    assert figure(found, "prompts minus matched weights", over="items")["value"] == pytest.approx(-0.05)
    (said,) = next(sheet for sheet in found.sheets if sheet.title == "State similarity").sentences
    assert "the weight methods stay closer" in said and "alt > as-zsd, not matched, +0.6000" in said


def test_the_correlations_use_the_models_that_have_every_score(write):
    text = f"""
    [benchmarks]
    inner = {{ benchmark = "starter-pairs" }}
    outer = {{ benchmark = "starter", limit = 10 }}
    [interventions]
    {LEARN}
    zsd = {{ prompt = "zsd" }}
    [[grid]]
    interventions = ["base"]
    benchmarks = ["inner"]
    [[grid]]
    interventions = ["learn", "zsd"]
    benchmarks = ["outer"]
    [analyses.correlation]
    intrinsic = {{ inner = "score" }}
    downstream = {{ outer = {{ metric = "auc", tuned = "learn", prompted = "zsd" }} }}
    """

    def model_for(cell):
        def likelihood(query: Likelihood):
            return [-chance(cell.model + query.text)]

        if cell.benchmark == "inner":
            return Scripted(likelihood, "causal")
        undone = (cell.model, cell.chain) == ("m5", ("zsd",))
        return None if undone else judge(lambda norm, w: chance(f"{cell}{norm.id}{w}") < 0.3)

    found = staged(write(text, *(f"x/m{n}" for n in range(6))), model_for)
    scores = {
        arm: [figure(found, "value", model=f"m{n}", intervention=arm)["value"] for n in range(5)]
        for arm in ("base", "learn", "zsd")
    }
    expected = {arm: np.corrcoef(scores["base"], scores[arm])[0, 1] for arm in ("learn", "zsd")}
    for arm, r in expected.items():
        row = figure(found, "correlation", intervention=arm)
        assert (row["value"], row["n"], row["metric"]) == (pytest.approx(r), 5, "auc") and row["low"] < r < row["high"]
    assert figure(found, "in context minus fine-tuned")["value"] == pytest.approx(expected["zsd"] - expected["learn"])
    assert "must pass about 0.88" in repr(found) and "Some cells are not done" in found.to_html()
    assert figure(found, "models to tell the correlation from zero")["value"] == 56


@pytest.mark.parametrize("name", ["moral-small", "gender-small"])
def test_a_study_with_nothing_done_still_has_a_report(name):
    design, ledger = read_design(name), Ledger(Store().root)
    found = Study(design, (), {}, ledger)
    assert all(out.sentences == ["The cells that it needs are not done."] for out in found.sheets)
    assert design.title in found.to_html()


def test_every_citation_has_one_whole_entry():
    cited = {key for keys in _CITED.values() for key in keys} | {paper.citation for paper in PAPERS.values()}
    assert cited == set(entries())
    assert all(entry.count("{") == entry.count("}") for entry in entries().values())
