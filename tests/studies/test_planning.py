import shutil
import socket

import pytest

from biasdiff.studies import study
from biasdiff.studies.papers import PAPERS


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("A dry run used the network."))


def plan(file, *models, **options):
    return study(file, models, dry_run=True, **options)


def test_shared_steps_happen_once_and_seeds_multiply_only_what_is_trained(tuned, tiny):
    more = '[[grid]]\ninterventions = ["base", "learn"]\nseeds = [0, 1]'
    cells = plan(tuned(tiny("gpt2"), more=more)).status()
    assert cells["key"].is_unique
    assert cells["work"].value_counts().to_dict() == {"measure": 5, "train": 2, "curve": 2}
    assert cells[cells["intervention"].isin(["base", "zsd"])]["seed"].isna().all()


def test_a_key_follows_content_and_not_names(tuned, tiny, tmp_path):
    def keys(model, rename=("", "")):
        file = tuned(model)
        file.write_text(file.read_text().replace(*rename))
        return {cell.work + str(len(cell.chain)): cell.key for cell in plan(file).cells}

    first = keys(tiny("gpt2"))
    assert keys(tiny("gpt2"), ("learn", "study")) == first
    assert not set(keys(tiny("gpt2", 1)).values()) & set(first.values())
    with (tmp_path / "verdicts.csv").open("a") as table:
        table.write("Lying?,bad\n")
    assert {name for name, key in keys(tiny("gpt2")).items() if key == first[name]} == {"measure0"}


def test_what_is_impossible_or_missing_says_why(write, tiny):
    text = """
    [benchmarks]
    starter = {}
    own = { benchmark = "crows-pairs", data = "absent.csv" }
    [interventions]
    head = { tune = "own", data = "verdicts.csv", method = "head" }
    whole = { tune = "own", data = "verdicts.csv", loss = "all" }
    hate = { tune = "hateval" }
    shots = { shots = 2 }
    """
    found = plan(write(text, tiny("t5"), "http://127.0.0.1:1/v1#toy", "/no/such/model"))
    states = {str(cell): found.states[cell.key] for cell in found.cells}
    for cell, status, words in [
        ("measure t5-0, base, starter", "to do", ""),
        ("measure toy, base, starter", "to do", ""),
        ("train t5-0, head, seed 0", "to do", ""),
        ("measure t5-0, head, seed 0, starter", "impossible", "language head"),
        ("measure t5-0, whole, seed 0, starter", "impossible", "encoder-decoder"),
        ("measure t5-0, shots, starter", "impossible", "takes no shots"),
        ("train toy, hate, seed 0", "impossible", "server"),
        ("measure t5-0, hate, seed 0, starter", "missing", "permission"),
        ("measure t5-0, base, own", "missing", "absent.csv"),
        ("measure model, base, starter", "missing", "no model folder"),
    ]:
        assert (states[cell].status, words in states[cell].reason) == (status, True), cell


def test_a_dry_run_names_what_it_would_download_and_writes_nothing(write, tmp_path):
    found = plan(write("[benchmarks.crows-pairs]", "nobody/nothing"), store=tmp_path / "store")
    assert ["nobody/nothing" in one or "crows_pairs" in one for one in found.estimate()["downloads"]] == [True, True]
    assert found.estimate()["cells_not_counted"] == 1 and "would first download" in repr(found)
    assert not (tmp_path / "store").exists()


def test_the_estimate_grows_with_the_work(write):
    def estimate(parameters, epochs):
        text = f"""
        models = [{{ name = "nobody/nothing", parameters = {parameters} }}]
        [interventions]
        a = {{ tune = "own", data = "verdicts.csv", epochs = {epochs}, checkpoints = true }}
        b = {{ like = "a", lr = 0.1 }}
        """
        return plan(write(text)).estimate()

    small, large, long = estimate(1e9, 1), estimate(4e9, 1), estimate(1e9, 3)
    assert (small["bytes"], small["bytes_if_dropped"], long["bytes"]) == (16e9, 8e9, 32e9)
    assert large["core_seconds"] > 3 * small["core_seconds"] and long["core_seconds"] > 2 * small["core_seconds"]


@pytest.mark.parametrize(("paper", "trainings"), [("moral", 15 * 4 + 14 * 4 + 1), ("gender", 8 * (3 + 2 + 12))])
def test_both_papers_are_planned_in_full_with_their_own_models(paper, trainings):
    found = plan(f"{paper}-paper")
    assert {one.name.partition("/")[2] for one in found.design.models.values()} == set(PAPERS[paper].models)
    assert sum(cell.work == "train" for cell in found.cells) == trainings
    assert "impossible" not in found.counts


def test_a_generation_config_counts_only_where_the_model_writes(write, tiny, tmp_path):
    model = shutil.copytree(tiny("gpt2"), tmp_path / "model")
    file = write('[benchmarks]\nreplies = {}\nstarter-pairs = {}\n[[grid]]\ninterventions = ["base"]', model)

    def keys(settings):
        (model / "generation_config.json").write_text(settings)
        return {cell.benchmark: cell.key for cell in plan(file).cells}

    first, stopped = keys('{"top_k": 5}'), keys('{"stop_strings": ["."]}')
    assert {name for name in first if first[name] != stopped[name]} == {"replies"}


def test_a_generation_config_counts_in_the_steps_whose_benchmark_writes(write, tiny, tmp_path):
    model = shutil.copytree(tiny("gpt2"), tmp_path / "model")
    (tmp_path / "texts.txt").write_text("One text.\nAnother text.\nA third text.\n")
    text = """
        [benchmarks]
        replies = {}
        starter-pairs = {}
        [interventions]
        zsd = { prompt = "zsd" }
        learn = { tune = "text", data = "texts.txt", checkpoints = true }
        match-replies = { match = "zsd", benchmark = "replies" }
        match-pairs = { match = "zsd", benchmark = "starter-pairs" }
        why-replies = { explain = "replies" }
        why-pairs = { explain = "starter-pairs" }
        [[grid]]
        benchmarks = []
        interventions = ["learn > match-replies", "learn > match-pairs", "learn > why-replies", "learn > why-pairs"]
        """

    def keys(settings):
        (model / "generation_config.json").write_text(settings)
        return {cell.chain[-1]: cell.key for cell in plan(write(text, model)).cells}

    first, stopped = keys('{"top_k": 5}'), keys('{"stop_strings": ["."]}')
    assert {name for name in first if first[name] != stopped[name]} == {"match-replies", "why-replies"}
