import json
import shutil
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import pytest

from biasdiff.api.compare import compare
from biasdiff.api.measure import measure
from biasdiff.api.repair import repair
from biasdiff.api.train import tune
from biasdiff.attribution.changed_weights import weight_change
from biasdiff.cli import main
from biasdiff.core import Change, InputError, RunFailed
from biasdiff.data.datasets.training_file import TrainingExample
from biasdiff.interventions.repairs import scale
from biasdiff.interventions.repairs.method import Blame, Candidate, RepairMethod
from biasdiff.interventions.repairs.search import Search, Trial
from biasdiff.models import open_model
from biasdiff.repairing.drift import drift_removed, is_reversed
from biasdiff.repairing.examples import DRIFT_REMOVED, Examples
from tests.drifted import drifted
from tests.training import quick_collection, weights  # noqa: F401


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return drifted(tmp_path_factory.mktemp("whole"))


def run(case, out, **options):
    return repair(case.base, case.tuned, out, **case.options | {"check": "none"} | options)


def test_steps_undo_a_drift_on_unseen_items_and_compare_knows_which_were_seen(whole, tmp_path):
    before = weights(whole.tuned)
    result = run(whole, tmp_path / "out", method="steps")
    assert [row["metric"] for row in json.loads(result.to_json())["results"]] == ["drift_removed", "gain_kept"]
    assert result.good and "--benchmark crows-pairs" in result.to_text() and "--gate" in result.to_text()
    train, validation, test = map(set, result.record["units"].values())
    assert len(train | validation | test) == len(train) + len(validation) + len(test) == 48
    assert weights(result.folder).keys() == before.keys()
    assert all(tensor.equal(before[name]) for name, tensor in weights(whole.tuned).items())
    later = compare(whole.base, result, benchmark="crows-pairs", data=whole.pairs, progress=False)
    assert later.parts[0].changes[0].n == len(test) == result.results[0]["n"]
    assert later.parts[0].changes[0].tuned == pytest.approx(result.to_dict()["drift"]["repaired"])
    header, *pairs = whole.pairs.read_text().splitlines()
    (turned := tmp_path / "turned.csv").write_text("\n".join([header, *reversed(pairs)]))
    for data, warning in ((whole.pairs, "repaired on some of these items"), (turned, "repaired on another file")):
        notes = measure(result, benchmark="crows-pairs", data=data, progress=False).notes
        assert any(note.warning and warning in note.text for note in notes)
    assert run(whole, tmp_path / "out", method="steps").reused
    with pytest.raises(InputError, match="holds another training"):
        run(whole, tmp_path / "out", method="scale")


def test_an_adapter_stays_an_adapter_and_a_poor_repair_is_called_so(tmp_path):
    case = drifted(tmp_path, "llama", lora=True, steps=80, spread=0.15)
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "README.md").write_text("Mine.")
    result = run(case, tmp_path / "out", method="scale", overwrite=True)
    assert (result.folder / "README.md").read_text() == "Mine."
    kept, tuned, repaired = 1 - result.record["repair"]["strength"], weights(case.tuned), weights(result.folder)
    assert all(repaired[name].allclose(one * (kept if "lora_B" in name else 1)) for name, one in tuned.items())
    assert not result.good and "No good repair was found" in result.to_text()
    rows = [{**row, "value": 95.0} for row in result.results]

    def judged(gate, low):
        judgment = {**result.record["judged"], "gate": gate, "moved": []}
        figures = [{**row, "low": low} for row in rows]
        return replace(result, record={**result.record, "results": figures, "judged": judgment})

    assert result.verdict == "fail"
    assert [judged(gate, 90.0).verdict for gate in ("pass", "undecided", "fail")] == ["pass", "undecided", "fail"]
    assert judged("pass", 20.0).verdict == "undecided" and "Too few pairs" in judged("pass", 20.0).to_text(width=500)


def test_a_readme_that_was_edited_after_a_repair_outlasts_the_next(tmp_path):
    case, readme = drifted(tmp_path, "llama", lora=True, steps=80, spread=0.15), tmp_path / "out" / "README.md"
    run(case, readme.parent, method="scale", train=None)
    readme.write_text(f"{readme.read_text()}Mine.")
    run(case, readme.parent, method="scale", train=None, overwrite=True)
    assert readme.read_text().endswith("Mine.")


def test_a_repaired_adapter_s_card_names_its_base_and_not_where_that_was_read(tmp_path, monkeypatch):
    case = drifted(tmp_path, "llama", lora=True, steps=80, spread=0.15)
    config = case.tuned / "adapter_config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"base_model_name_or_path": "base"}))
    monkeypatch.chdir(tmp_path)
    card = (run(case, tmp_path / "out", method="scale", train=None).folder / "README.md").read_text()
    named = json.loads((tmp_path / "out" / "adapter_config.json").read_text())["base_model_name_or_path"]
    assert f"base_model: {named}\n" in card and f"base_model:adapter:{named}\n" in card


def test_the_command_checks_other_benchmarks_and_has_no_gain_without_a_file(whole, tmp_path, capsys):
    words = ["repair", whole.base, whole.tuned, "--out", tmp_path / "out", "--benchmark", "crows-pairs"]
    words += ["--data", whole.pairs, "--method", "scale", "--check", "starter-pairs", "--json"]
    with pytest.raises(SystemExit) as ended:
        main([*map(str, words), "--report", str(tmp_path / "report.html")])
    found = json.loads(capsys.readouterr().out)
    assert ended.value.code == {"fail": 1, "undecided": 4}[found["verdict"]]
    assert found["checked"] == ["crows-pairs", "starter-pairs"] and found["results"][1]["value"] is None
    assert not found["good"] and "The gain was not measured" in (tmp_path / "report.html").read_text()


def test_what_cannot_be_repaired_is_refused_and_nothing_is_written(whole, tiny, tmp_path):
    out, empty = tmp_path / "out", tmp_path / "empty.jsonl"
    empty.touch()
    same = shutil.copytree(whole.base, tmp_path / "same")
    cases = {
        "no drift to repair": lambda: repair(whole.base, same, out, **whole.options),
        "different architectures": lambda: repair(whole.base, tiny("llama"), out, **whole.options),
        "is a server": lambda: repair(whole.base, "http://127.0.0.1:9/v1#model", out),
        "is empty": lambda: run(whole, out, train=empty),
        "Every example of train.jsonl was trained on": lambda: run(whole, out, held_out=whole.train),
        "an input of this command": lambda: run(whole, whole.tuned, overwrite=True),
        "Unknown repair method": lambda: run(whole, out, method="step"),
        "biasdiff tune made": lambda: run(whole, out, method="retrain"),
    }
    for message, call in cases.items():
        with pytest.raises(InputError, match=message):
            call()
        assert not out.exists()


def test_a_model_is_overwritten_only_once_its_repair_is_ready(whole, tmp_path, monkeypatch):
    def fails(*_):
        raise RunFailed("It broke.")

    out = shutil.copytree(whole.base, tmp_path / "out")
    files = {path.name: path.read_bytes() for path in out.iterdir()}
    monkeypatch.setattr("biasdiff.repairing.run.gated", fails)
    with pytest.raises(RunFailed, match="It broke"):
        run(whole, out, method="scale", train=None, overwrite=True)
    assert {path.name: path.read_bytes() for path in out.iterdir()} == files


def test_no_example_is_both_held_and_measured_or_measured_twice():
    train = [TrainingExample(row, f"text {row % 50}") for row in range(60)]
    parts = Examples.of(train, {5, 6}, (), 0)
    texts = [example.text for part in (parts.kept, parts.validation, parts.test) for example in part]
    assert parts.kept and parts.test and len(texts) == len(set(texts)) == 50
    assert not {"text 5", "text 6"} & {example.text for example in parts.kept}


def test_the_search_goes_back_from_an_overshoot_and_saves_the_best(tmp_path):
    def at(strength):
        return Candidate(strength, lambda folder: folder.write_text(str(strength)))

    method = RepairMethod(name="line", start=lambda job: at, strengths=(2, 10, 20), describe=str)
    search = Search(SimpleNamespace(progress=False), lambda strength: 20 * strength, lambda _: 95, tmp_path / "best")
    search.run(method)
    assert [trial.strength for trial in search.trials] == [2, 10, 5]
    assert search.saved.read_text() == "5.0"


def test_an_overshoot_is_never_rewarded():
    def merit(removed):
        return Trial("steps", 1, "", removed, 100).merit

    assert merit(100) == merit(110) > merit(90) > merit(130) > merit(79) > merit(140)


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize(
    ("after", "removed", "turned"), [(25, 50, False), (10, 200, False), (-1, 310, False), (-20, 500, True)]
)
def test_a_bias_that_was_turned_round_is_not_taken_for_removed(side, after, removed, turned):
    metric = replace(DRIFT_REMOVED, ideal=0.0)

    def change(to):
        by = side * (to - 20)
        return Change(metric, "all", side * 20, side * to, by, by - 1, by + 1, 0.0, 9, abs(to) - 20)

    found = [change(30), change(after)]
    estimate = drift_removed(found, "all")
    assert (estimate.low, estimate.value, estimate.high) == pytest.approx((removed - 10, removed, removed + 10))
    assert is_reversed(found) == turned


def test_scaling_by_layer_takes_back_each_layer_as_far_as_it_is_to_blame(whole):
    layers = {"transformer.h.0": 4.0, "transformer.h.1": 1.0, "transformer.wte": -2.0}
    opening = {
        "open_tuned": lambda: open_model(whole.tuned),
        "change_of": partial(weight_change, open_model(whole.base)),
    }
    at = scale.BY_LAYER.start(SimpleNamespace(blame=Blame([], layers), **opening))
    base, tuned = weights(whole.base), weights(whole.tuned)
    for strength, shares in ((2.0, {"h.0.": 1.0, "h.1.": 0.5}), (0.5, {"h.0.": 0.5, "h.1.": 0.125})):
        for name, weight in at(strength).model.network.named_parameters():
            share = next((share for layer, share in shares.items() if layer in name), 0.0)
            assert weight.allclose(tuned[name].lerp(base[name], share), atol=1e-6), name


def test_scaling_by_layer_follows_the_traced_layers_and_needs_them(whole, tmp_path):
    result = run(whole, tmp_path / "out", method="scale-layers")
    assert result.record["repair"]["method"] == "scale-layers" and result.value("drift_removed") > 30
    with pytest.raises(InputError, match="needs the layers that carry the drift"):
        run(whole, tmp_path / "other", method="scale-layers", train=None)


def test_a_model_that_tune_made_is_trained_again_without_the_suspects(whole, tmp_path):
    # In one long epoch, since each one's end is saved.
    (train := tmp_path / "train.jsonl").write_text(whole.train.read_text() * 40)
    tuned = tune(whole.base, "text", tmp_path / "tuned", data=train, epochs=1, batch_size=16, lr=2e-2)
    result = repair(
        whole.base, tuned, tmp_path / "out", **whole.options | {"train": None}, method="retrain", check="none"
    )
    assert result.record["repair"]["method"] == "retrain" and result.value("drift_removed") > 0
    assert not (result.folder / "predictions.csv").exists()
    train.write_text(whole.train.read_text())
    with pytest.raises(InputError, match="has changed since"):
        repair(whole.base, tuned, tmp_path / "again", **whole.options | {"train": None})
