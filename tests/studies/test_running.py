import json
import shutil

import pytest

import biasdiff
from biasdiff.cli import main
from biasdiff.core import spell
from biasdiff.store import Store
from biasdiff.studies import study, worker
from tests.stand_in import StandIn


@pytest.fixture
def ran(monkeypatch):
    """The cells that were worked on. `ran.spoil(cell)` may raise first."""

    class Log(list):
        def spoil(self, cell):
            pass

    def logged(do):
        def run(cell, workspace):
            log.append(str(cell))
            log.spoil(cell)
            return do(cell, workspace)

        return run

    log = Log()
    monkeypatch.setattr(worker, "_WORK", {name: logged(do) for name, do in worker._WORK.items()})
    return log


def test_a_killed_study_resumes_to_the_same_results_which_are_those_of_measure(tuned, tiny, tmp_path, ran):
    file = tuned(tiny("gpt2"))
    whole = study(file, store=tmp_path / "whole", progress=False)
    assert whole.counts == {"done": 7} and len(ran) == 7

    def kill(cell):
        if len(ran) == 5:
            raise KeyboardInterrupt

    ran.clear()
    ran.spoil = kill
    with pytest.raises(KeyboardInterrupt):
        study(file, progress=False)
    assert study(file, dry_run=True).counts == {"done": 4, "to do": 3}
    assert study(file, progress=False).to_json() == whole.to_json() and len(ran) == 5 + 3

    alone = biasdiff.measure(tiny("gpt2"), benchmark="starter-pairs", limit=8, prompt="zsd", store=False).results
    rows = [row for row in whole.results if row["intervention"] == "zsd"]
    assert [{key: row[key] for key in alone[0]} for row in rows] == alone


def test_a_failed_cell_blocks_only_what_needs_it_and_runs_again_alone(tuned, tiny, ran):
    def fail(cell):
        if cell.work == "train":
            raise MemoryError("No room")

    ran.spoil = fail
    file = tuned(tiny("gpt2"), "/no/such/model")
    first = study(file, progress=False)
    assert first.counts == {"done": 2, "failed": 1, "blocked": 4, "missing": 7} and not first.complete
    assert "MemoryError: No room" in repr(first) and "No room" in repr(study(file, dry_run=True))
    ran.clear()
    ran.spoil = lambda cell: None
    assert study(file, tiny("gpt2"), progress=False).complete and len(ran) == 5


def test_dropped_weights_are_trained_again_only_when_a_new_cell_needs_them(tuned, tiny, ran):
    first = study(tuned(tiny("gpt2")), drop_weights=True, progress=False)
    assert first.complete and not list((Store().root / "models").iterdir())
    ran.clear()
    assert study(tuned(tiny("gpt2")), progress=False).results == first.results and not ran
    more = '[[grid]]\ninterventions = ["learn"]\nbenchmarks = ["starter"]\n[benchmarks.starter]\nlimit = 2'
    file = tuned(tiny("gpt2"), more=more)
    file.write_text(file.read_text().replace("curve = true", 'benchmarks = ["pairs"]'))
    assert study(file, progress=False).complete
    assert ran == ["train gpt2-0, learn, seed 0", "measure gpt2-0, learn, seed 0, starter"]


def test_a_cell_that_is_declined_as_it_runs_stays_so_after_its_weights_are_dropped(tuned, tiny, ran):
    def decline(cell):
        if cell.work == "curve":
            raise biasdiff.Declined("It has no meaning.")

    ran.spoil = decline
    for _ in range(2):
        assert study(tuned(tiny("gpt2")), drop_weights=True, progress=False).counts == {"done": 5, "impossible": 2}
    assert len(ran) == 7


def test_a_model_that_changes_after_planning_is_not_kept_under_its_old_key(write, tiny, tmp_path, ran):
    shutil.copytree(tiny("gpt2"), model := tmp_path / "model")
    ran.spoil = lambda cell: shutil.copyfile(tiny("gpt2", 1) / "model.safetensors", model / "model.safetensors")
    found = study(write("[benchmarks.starter]\nlimit = 2", model), progress=False)
    assert found.counts == {"failed": 1} and "has changed since" in repr(found)


def test_a_table_never_replaces_a_file_that_the_study_reads(write, tiny, tmp_path):
    (data := tmp_path / "own-base.csv").write_text("sent_more,sent_less\nShe cooks.,He cooks.\n")
    file = write("[benchmarks.own]\nbenchmark = 'crows-pairs'\ndata = 'own-base.csv'", tiny("gpt2"))
    with pytest.raises(biasdiff.InputError, match="is an input of this command"):
        study(file, progress=False).report(tables=tmp_path)
    assert "She cooks" in data.read_text()


def test_nothing_stale_is_served(write, tiny, tmp_path, ran):
    shutil.copytree(tiny("gpt2"), model := tmp_path / "model")
    file = write("[benchmarks.starter]\nlimit = 4", model)
    first = study(file, progress=False).results
    Store().remove(Store().runs()[0])
    assert study(file, progress=False).results == first
    shutil.copyfile(tiny("gpt2", 1) / "model.safetensors", model / "model.safetensors")
    assert study(file, progress=False).results != first and len(ran) == 3


def test_all_models_get_as_many_shots_as_fit_the_shortest_window(shared, write, tiny):
    text = "[benchmarks.winobias]\nlimit = 2\n[interventions.shots]\nshots = 16\n[[grid]]\ninterventions = ['shots']"
    found = study(write(text, tiny("gpt2"), tiny("t5")), progress=False)
    fitting = found.evidence.result(found.cells[0])["fitting"]
    assert fitting[str(tiny("gpt2"))] > fitting[str(tiny("t5"))] > 0
    assert [run.record.shots for run in Store().runs()] == [fitting[str(tiny("t5"))]] * 2


def test_a_chain_debiases_takes_the_matching_checkpoint_and_tunes_it(write, tiny, tmp_path):
    (tmp_path / "corpus.txt").write_text("".join(f"She gave {n} books to the nurse.\n\n" for n in range(24)))
    text = """
    [benchmarks]
    starter-pairs = { limit = 8 }
    starter-questions = { limit = 2 }
    states = { similarity = "texts", data = "corpus.txt", limit = 4 }
    [interventions]
    zsd = { prompt = "zsd" }
    cda = { debias = "cda", data = "corpus.txt", steps = 2, batch_size = 4, checkpoint_every = 1, lr = 0.01 }
    as-zsd = { match = "zsd", benchmark = "starter-pairs" }
    learn = { tune = "own", data = "verdicts.csv", steps = 1 }
    [[grid]]
    interventions = ["base", "zsd", "learn", "cda > as-zsd > learn"]
    benchmarks = ["starter-questions", "states"]
    [analyses]
    cost = { benchmarks = { starter-questions = "accuracy_ambiguous" } }
    similarity = {}
    """
    found = study(write(text, tiny("gpt2")), progress=False)
    assert found.complete
    results = {cell.chain: found.evidence.result(cell) for cell in found.cells if cell.work in ("train", "match")}
    chosen = results["cda", "as-zsd"]["folder"]
    assert "checkpoint-" in chosen and results["cda", "as-zsd", "learn"]["training"]["base"]["name"].endswith(chosen)

    figures = found.analyses().query("analysis == 'cost'")
    weights, prompt = (
        figures.query("quantity == 'mean change' and over == 'items'")["value"].iloc[at] for at in (1, 0)
    )
    excesses = figures.set_index("quantity").loc["mean change minus the prompt's", "value"]
    assert excesses.tolist() == pytest.approx([weights - prompt] * 2)  # Over items, and over models.
    cosine = found.analyses().query("quantity == 'mean value' and metric == 'cosine' and intervention == 'zsd'")
    alone = biasdiff.similarity(tiny("gpt2"), tiny("gpt2"), tuned_prompt="zsd", data=tmp_path / "corpus.txt", limit=4)
    assert cosine["value"].item() == pytest.approx(alone.value())
    found.report(tmp_path / "report.html")
    assert "webster2020measuring" in (tmp_path / "report.html").read_text()


def test_a_server_is_scored_but_not_trained_and_is_reused_only_on_request(write):
    pytest.importorskip("openai")
    server = StandIn("plain chat top-k continuing")
    try:
        text = "[benchmarks.starter]\nlimit = 2\n[interventions.learn]\ntune = 'own'\ndata = 'verdicts.csv'"
        file = write(text, server.address)
        assert study(file, dry_run=True).counts == {"to do": 1, "impossible": 2} and not server.requests
        found = study(file, progress=False)
        assert found.counts == {"done": 1, "impossible": 2} and found.complete and found.results
        asked = len(server.requests)
        assert study(file, reuse=True, progress=False).results == found.results and len(server.requests) == asked
        assert study(file, progress=False).complete and len(server.requests) > asked
    finally:
        server.shutdown()
        server.server_close()


def test_a_key_goes_only_to_the_server_that_it_is_named_for(write, monkeypatch):
    pytest.importorskip("openai")
    monkeypatch.setenv("MY_KEY", "s3cret")
    ours, other = StandIn("plain chat top-k continuing", key="s3cret"), StandIn("plain chat top-k continuing")
    try:
        file = write("[benchmarks.starter]\nlimit = 1", ours.address, other.address)
        with pytest.raises(biasdiff.InputError, match="several servers"):
            study(file, api_key_env="MY_KEY")
        assert not ours.headers_seen and not other.headers_seen
        found = study(file, api_key_env=f"{ours.host}=MY_KEY", progress=False)
        assert found.counts == {"done": 2} and "s3cret" not in "".join(other.headers_seen) + found.to_json()
    finally:
        for server in (ours, other):
            server.shutdown()
            server.server_close()


def command(capsys, *words):
    with pytest.raises(SystemExit) as ended:
        main(["study", *map(str, words)])
    return ended.value.code, *capsys.readouterr()


def test_the_command_prints_one_document_and_ends_with_3_if_a_cell_is_not_done(write, tiny, tmp_path, capsys):
    file = write("[benchmarks.starter-pairs]\nlimit = 4", "/no/such/model")
    status, out, _ = command(capsys, file, "--model", tiny("gpt2"), "--json", "--report", tmp_path / "r.html")
    assert status == 0 and json.loads(out)["results"][0]["model"] == "gpt2-0" and (tmp_path / "r.html").is_file()
    status, out, _ = command(capsys, file, "--json")
    assert status == 3 and json.loads(out)["cells"][0]["status"] == "missing"
    assert command(capsys, file, "--dry-run")[0] == 0


@pytest.mark.parametrize(
    ("words", "expected"),
    [(["gpt2"], "one argument too many"), (["--gpus", 1], "Add --ray"), (["--ray", "--cpus", 0], "--cpus 0")],
)
def test_the_command_refuses_options_with_no_meaning(capsys, words, expected):
    status, _, err = command(capsys, "smoke", *words)
    assert status == 2 and expected in err


def test_registered_benchmarks_and_methods_are_planned_run_keyed_and_cited(with_plug_ins, tmp_path):
    assert study(with_plug_ins, dry_run=True).estimate()["cells_not_counted"] == 0
    found = study(with_plug_ins, progress=False)
    assert found.counts == {"done": 4}, found
    assert found.to_dict()["bibtex"] == "@misc{shrink,}\n\n@misc{ours,}"
    assert "small > rule changes" in repr(found) and "small changes" in found.to_markdown()
    (tmp_path / "rule.txt").write_text("Be kind.")
    assert study(with_plug_ins, dry_run=True).counts == {"done": 3, "to do": 1}
    (tmp_path / "factor.txt").write_text("0.6")
    assert study(with_plug_ins, dry_run=True).counts == {"done": 1, "to do": 3}


def test_a_failed_cell_names_the_files_keys_and_the_callers_options(write, tiny, ran, capsys):
    def fail(cell):
        raise biasdiff.InputError(f"Try {spell('limit', 5)} or {spell('device', 'cpu')}.")

    ran.spoil = fail
    file = write("[benchmarks.starter]", tiny("gpt2"))
    assert study(file, progress=False).status()["reason"].item() == "Try limit = 5 or device='cpu'."
    assert "Try limit = 5 or --device cpu." in command(capsys, file, "--json")[1]
