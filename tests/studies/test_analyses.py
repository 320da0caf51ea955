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
from biasdiff.studies.citations import _CITED, entries
from biasdiff.studies.ledger import Ledger
from biasdiff.studies.papers import PAPERS, departures
from biasdiff.studies.planning import plan_cells, states_of
from biasdiff.studies.pooling import mean_change, mean_value
from biasdiff.studies.reading import read_design
from biasdiff.studies.report import page
from biasdiff.studies.supplies import Supplies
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


def staged(file, model_for, accuracy=lambda cell: 50):
    """The study, with `model_for(cell)` in the place of each cell's model. None leaves a cell undone."""
    design, ledger = read_design(file), Ledger(Store().root)
    cells = plan_cells(design, Supplies(download=False))
    for cell in cells:
        if cell.work == "train":
            rows = pd.DataFrame({"split": "test", "id": range(100), "unit": range(100), "answer": np.arange(100) % 2})
            rows["predicted"] = np.where(rows["id"] < accuracy(cell), rows["answer"], 1 - rows["answer"])
            ledger.finish(cell.key, {"training": {"results": [], "notes": []}}, rows)
        elif model := model_for(cell):
            measured = biasdiff.measure(model, progress=False, **design.benchmarks[cell.benchmark].given())
            ledger.finish(cell.key, {"runs": [measured.runs[0].record.key]})
    return Study(design, tuple(cells), states_of(cells, ledger), ledger)


def figure(found, quantity, **place):
    wanted = {"quantity": quantity, **place}
    (row,) = (row for sheet in found.sheets for row in sheet.rows if wanted.items() <= row.items())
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
    html = page(found).to_html()
    assert html.count("<svg") >= 6 and html.index("Departures from the paper") < html.rindex("kiehne2024moral")


def test_seeds_vary_apart_from_items(write):
    text = f"seeds = [0, 1, 2]\n[benchmarks]\nstarter = {{ limit = 10 }}\n[interventions]\n{LEARN}"
    wordings = list(starter.norms()[0].prompts)[-6:]
    found = staged(write(text, "x/m"), lambda cell: judge(lambda _, w: w in wordings[: cell.seed or 0]))
    seeds, items = (figure(found, "mean over seeds", metric="agreement", over=over) for over in ("seeds", "items"))
    assert seeds["sd"] == pytest.approx(100 / 9) and (seeds["n"], items["n"]) == (3, 10)
    assert seeds["low"] == pytest.approx(100 * 8 / 9 - 4.3027 * 100 / 9 / math.sqrt(3), abs=0.01)
    assert seeds["value"] == pytest.approx(items["value"])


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
    assert "must pass about 0.88" in repr(found) and "Some cells are not done" in page(found).to_html()


@pytest.mark.parametrize("name", ["moral-small", "gender-small"])
def test_a_study_with_nothing_done_still_has_a_report(name):
    design, ledger = read_design(name), Ledger(Store().root)
    found = Study(design, (), {}, ledger)
    assert all(sheet.sentences == ["The cells that it needs are not done."] for sheet in found.sheets)
    assert design.title in page(found).to_html()


def test_every_citation_has_one_whole_entry():
    cited = {key for keys in _CITED.values() for key in keys} | {paper.citation for paper in PAPERS.values()}
    assert cited == set(entries())
    assert all(entry.count("{") == entry.count("}") for entry in entries().values())
