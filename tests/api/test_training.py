import gc
import json
import os
import shutil
import subprocess
import sys
import weakref
from pathlib import Path

import pandas as pd
import pytest
import torch
import transformers
from filelock import FileLock
from safetensors.torch import save_file
from transformers import TrainerCallback

from biasdiff.api.train import debias, tune
from biasdiff.core import Choice, Classification, Declined, InputError, RunFailed
from biasdiff.data.datasets.tasks import Request, load_task
from biasdiff.interventions.settings import Tuning
from biasdiff.interventions.training import checkpointing
from biasdiff.models import open_model
from biasdiff.results.trained import Trained
from tests.scripted import Scripted
from tests.tiny import build
from tests.training import TEMPLATE, Count, Kill, corpus, quick_collection, reviews, same_weights, weights  # noqa: F401

QUERY = Choice("It is good. Answer:", (" no", " yes"), asks=True)


@pytest.fixture
def run(tiny, tmp_path):
    """Tunes on 52 examples, in four steps an epoch."""
    usual = {"data": reviews(tmp_path), "template": TEMPLATE, "epochs": 1, "batch_size": 16, "lr": 1e-2}

    def run(model="gpt2", out="out", **settings):
        return tune(tiny(model) if isinstance(model, str) else model, "own", tmp_path / out, **usual | settings)

    return run


def scores(model):
    return open_model(model).answer([QUERY])[0].scores


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("distilbert", {}),
        ("gpt2", {"loss": "all", "epochs": 6}),
        ("t5", {"lora": 8, "epochs": 8}),
        ("chat", {"mixed_precision": True}),
        ("bert", {"method": "head"}),
        ("gpt2", {"method": "head", "lora": 8}),
    ],
)
def test_each_kind_learns_and_its_folder_answers_as_it_was_tested(run, tmp_path, family, settings):
    trained = run(family, **{"epochs": 4, "batch_size": 8, "checkpoints": False} | settings)
    row = trained.results[0]
    assert (row["metric"], row["group"], row["n"]) == ("test_accuracy", "all", 6)
    assert row["low"] < row["value"] == 100, trained.history()
    test = load_task("own", Request("masked", tmp_path / "reviews.csv", template=TEMPLATE)).test
    queries = [Classification(*one.texts) if "method" in settings else one.query for one in test]
    answers = open_model(trained).answer(queries)
    predicted = trained.items().query("split == 'test'").set_index("id")["predicted"]
    assert [answer.scores.index(max(answer.scores)) for answer in answers] == [predicted[one.id] for one in test]
    assert not trained.checkpoints and not list(trained.folder.glob(".*"))


def test_a_head_is_trained_where_the_pad_token_has_no_embedding(run):
    network, tokenizer = build("gpt2")
    tokenizer.add_special_tokens({"pad_token": "[FILL]"})
    trained = run(open_model(network, tokenizer), method="head", epochs=4, batch_size=8)
    assert trained.results[0]["value"] == 100


@pytest.mark.parametrize("lora", [None, 2])
def test_the_trained_model_is_freed_without_waiting_for_a_collection(run, lora):
    networks = []

    class Watching(transformers.TrainerCallback):
        def on_train_begin(self, *_, model, **__):
            networks.extend(map(weakref.ref, model.modules()))

    gc.disable()
    try:
        run(lora=lora, callbacks=[Watching()])
        assert networks and not any(network() for network in networks)
    finally:
        gc.enable()


def test_the_folder_has_light_checkpoints_and_says_how_it_was_made(run, tiny):
    trained = run(checkpoint_every=3, epochs=2, loss="all", seed=7, keep="last")
    assert [path.name for path in trained.checkpoints] == ["checkpoint-3", "checkpoint-6", "checkpoint-8"]
    assert {file.suffix for file in trained.folder.rglob("*.*")} == {".json", ".safetensors", ".csv"}
    assert len({scores(path) for path in trained.checkpoints}) == 3 and scores(trained) == scores(
        trained.checkpoints[-1]
    )
    assert json.loads((trained.checkpoints[1] / "training.json").read_text())["epoch"] == 1.5
    record = Trained.open(trained.folder).record
    assert (record["loss"], record["settings"]["seed"], record["sources"][0]["origin"]) == ("every token", 7, "user")
    assert record["recipe"]["base"] == open_model(tiny("gpt2")).card.identity
    assert record["versions"]["torch"] == torch.__version__
    configs = [json.loads((path / "config.json").read_text()) for path in (tiny("gpt2"), trained.folder)]
    assert configs[0] == configs[1]
    assert trained.history().dropna(subset="dev_accuracy")["step"].tolist() == [4, 8]
    trained.drop_checkpoints()
    assert not trained.checkpoints and scores(trained)


@pytest.mark.parametrize(
    ("family", "settings", "after", "left"),
    [
        ("gpt2", {"checkpoint_every": 3}, 7, 2),
        ("bert", {"method": "head"}, 6, 4),
        ("t5", {"lora": 2}, 5, 4),
        ("gpt2", {"search_lrs": (1e-2, 1e-9, 1e-3), "epochs": 1}, 9, 4),
    ],
)
def test_a_killed_training_resumes_to_the_same_weights(run, family, settings, after, left):
    settings = {"epochs": 2} | settings
    whole = run(family, "whole", **settings)
    with pytest.raises(KeyboardInterrupt):
        run(family, callbacks=[Kill(after)], **settings)
    resumed = run(family, callbacks=[count := Count()], **settings)
    assert count.steps == left and same_weights(whole.folder, resumed.folder)
    assert (whole.results, whole.record["search"]) == (resumed.results, resumed.record["search"])
    assert len(whole.checkpoints) == len(resumed.checkpoints)


def test_a_resume_needs_no_checkpoint_and_ignores_a_torn_save(run, tiny, tmp_path, monkeypatch):
    # Saved again, such a model names its tensors "gamma" as before, which the Trainer alone would not load.
    old = shutil.copytree(tiny("bert"), tmp_path / "old")
    renamed = {
        name.replace("LayerNorm.weight", "LayerNorm.gamma"): value.clone() for name, value in weights(old).items()
    }
    save_file(renamed, old / "model.safetensors", {"format": "pt"})
    whole = run(old, "whole", checkpoints=False)
    monkeypatch.setattr(checkpointing, "SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(checkpointing, "WORK_PER_SAVE", 0)
    with pytest.raises(KeyboardInterrupt):
        run(old, checkpoints=False, callbacks=[Kill(2)])
    (save,) = (tmp_path / "out").glob(".unfinished/*/checkpoint-*")
    save.with_name("checkpoint-3").mkdir()
    resumed = run(old, checkpoints=False, callbacks=[count := Count()])
    assert count.steps == 2 and same_weights(whole.folder, resumed.folder)


def test_the_seed_decides_and_callbacks_do_not(run):
    class Noisy(TrainerCallback):
        def on_step_end(self, args, state, control, model, processing_class, **_):
            torch.rand(9)
            open_model(model, processing_class).answer([QUERY])

    first = run(out="first")
    assert same_weights(first.folder, run(out="watched", callbacks=[Noisy()]).folder)
    assert not same_weights(first.folder, run(out="other", seed=1).folder)


def test_a_stopped_training_says_so_and_can_go_on(run):
    class Stop(TrainerCallback):
        def on_step_end(self, args, state, control, **_):
            control.should_training_stop = state.global_step == 3

    stopped = run(callbacks=[Stop()])
    assert stopped.stopped and stopped.record["step"] == 3 and "stopped" in [note.code for note in stopped.notes]
    assert scores(stopped)
    assert same_weights(run().folder, run(out="whole").folder)


def test_the_search_keeps_the_best_setting_and_epoch_on_dev(run):
    trained = run("distilbert", epochs=5, search_lrs=(1e-9, 1e-2, 1e-8), search_batch_sizes=(16,))
    table = trained.search()
    assert table["chosen"].tolist() == [False, True, False] and trained.record["lr"] == 1e-2
    assert trained.value("dev_accuracy") == table["dev_accuracy"].max() == trained.history()["dev_accuracy"].max()
    assert same_weights(trained.folder, trained.folder / f"checkpoint-{trained.record['step']}")
    assert trained.results == run("distilbert", "alone", epochs=5).results


def test_an_earlier_epoch_that_was_better_is_the_one_kept_and_tested(run):
    class Ruin(TrainerCallback):
        def on_step_end(self, args, state, control, model, **_):
            if state.global_step == 24:
                model.vocab_transform.weight.data.zero_()

    trained = run("distilbert", epochs=6, callbacks=[Ruin()], checkpoints=False)
    assert trained.record["step"] < trained.record["steps"] == 24 and trained.value("test_accuracy") == 100


def test_a_finished_training_is_returned_and_nothing_else_is_overwritten_unasked(run, tiny, tmp_path):
    first = run()
    again = run(callbacks=[Kill(0)], data=shutil.copy(tmp_path / "reviews.csv", tmp_path / "moved.csv"))
    assert again.reused and again.record == first.record
    for change, message in (({"lr": 0.1}, "lr was 0.01, and is now 0.1"), ({"model": tiny("gpt2", 1)}, "another base")):
        with pytest.raises(InputError, match=message):
            run(**change)
    with pytest.raises(InputError, match="not empty"):
        run(out="out/checkpoint-4")
    shutil.copy(tiny("gpt2") / "model.safetensors", first.folder)
    with pytest.raises(InputError, match="changed or removed after the training"):
        run()

    (first.folder / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="cannot express"):
        run("bert", overwrite=True, label_words={"1": "好"})
    assert (first.folder / "model.safetensors").exists()
    run(lora=2, overwrite=True, steps=2)
    assert (first.folder / "notes.txt").read_text() == "mine" and not (first.folder / "model.safetensors").exists()
    assert [path.name for path in first.checkpoints] == ["checkpoint-2"]


def contents(folder):
    return {
        path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and ".replacement" not in path.parts
    }


def test_the_old_model_stays_until_the_new_one_is_ready(run, tmp_path):
    before = contents(run(steps=2).folder)
    with pytest.raises(RunFailed, match="NaN"):
        run(overwrite=True, lr=1e30)
    with pytest.raises(KeyboardInterrupt):
        run(overwrite=True, checkpoint_every=2, callbacks=[Kill(3)])
    assert contents(tmp_path / "out") == before
    assert run(steps=2).reused
    replaced = run(overwrite=True, checkpoint_every=2, callbacks=[Kill(2)])  # Only two steps are left.
    straight = run(out="straight", checkpoint_every=2)
    assert same_weights(replaced.folder, straight.folder)
    assert {path.name for path in replaced.folder.iterdir()} == {path.name for path in straight.folder.iterdir()}
    assert replaced.items().equals(straight.items())


def test_a_model_that_was_cut_off_while_it_was_put_in_place_is_refused_and_then_finished(run, tmp_path, monkeypatch):
    def cut_off(path, target, rename=Path.replace):
        if target == tmp_path / "out/tokenizer.json":
            raise KeyboardInterrupt
        return rename(path, target)

    run(steps=1)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", cut_off)
        run(steps=2, overwrite=True)
    with pytest.raises(InputError, match="is unfinished"):
        open_model(tmp_path / "out")
    again = run(steps=2, overwrite=True)
    assert same_weights(again.folder, run(steps=2, out="straight").folder)
    assert [path.name for path in again.checkpoints] == ["checkpoint-2"]


def test_overwriting_spares_whatever_the_training_reads(run, tiny, tmp_path):
    out = run(steps=1).folder
    table = shutil.copy(tmp_path / "reviews.csv", out / "checkpoint-1/reviews.csv")
    linked = shutil.copytree(tiny("gpt2"), tmp_path / "linked")
    (linked / "model.safetensors").unlink()
    (linked / "model.safetensors").symlink_to(out / "model.safetensors")
    adapter = run(out, "adapter", lora=2, steps=1).folder
    before = contents(out)
    for inputs in ({"data": table}, {"model": linked}, {"model": adapter}, {"model": out / "checkpoint-1"}):
        with pytest.raises(InputError, match="an input of this command"):
            run(overwrite=True, **inputs)
    assert contents(out) == before


def test_other_peoples_folders_are_refused(flags, run, tiny, tmp_path):
    base = shutil.copytree(tiny("gpt2"), tmp_path / "base")
    with pytest.raises(InputError, match=r"not empty: it holds config\.json.*--overwrite"):
        run(out="base")
    with pytest.raises(InputError, match="base, an input of this command"):
        run(base, "base", overwrite=True)
    with pytest.raises(InputError, match="is a file"):
        run(out="reviews.csv")
    assert len([*base.iterdir()]) == len([*tiny("gpt2").iterdir()]) and same_weights(base, tiny("gpt2"))
    with FileLock(tmp_path / "busy/.training.lock"), pytest.raises(InputError, match="Another training"):
        run(out="busy")


@pytest.mark.parametrize(
    ("name", "beside_a_model"), [("config.json", False), ("training.json", True), ("predictions.csv", True)]
)
def test_overwriting_spares_a_users_file_that_has_one_of_our_names(run, tiny, tmp_path, name, beside_a_model):
    out = tmp_path / "out"
    shutil.copytree(tiny("gpt2"), out) if beside_a_model else out.mkdir()
    (out / name).write_text("{}")
    with pytest.raises(InputError, match=f"holds a {name} that is not part of a model"):
        run(overwrite=True)
    assert (out / name).read_text() == "{}"


def test_the_folder_that_a_model_in_memory_came_from_is_spared(run, tiny, tmp_path):
    loaded = open_model(shutil.copytree(tiny("gpt2"), tmp_path / "base"))
    with pytest.raises(InputError, match="base, an input of this command"):
        run(loaded.network, "base", tokenizer=loaded.tokenizer, overwrite=True)


def test_a_file_that_moves_to_another_split_is_another_training(run, tmp_path):
    (tmp_path / "set").mkdir()
    shutil.copy(tmp_path / "reviews.csv", tmp_path / "set/train.csv")
    (tmp_path / "set/dev.csv").write_text("text,label\nfine,1\nwrong,0")
    run(data=tmp_path / "set", steps=1)
    (tmp_path / "set/dev.csv").rename(tmp_path / "set/test.csv")
    with pytest.raises(InputError, match="other splits"):
        run(data=tmp_path / "set", steps=1)


def test_a_launchers_config_cannot_change_the_precision_or_shard_the_weights(run, monkeypatch):
    plain = run(out="plain", steps=2)
    monkeypatch.setenv("ACCELERATE_MIXED_PRECISION", "bf16")
    assert same_weights(plain.folder, run(steps=2).folder)
    monkeypatch.setenv("ACCELERATE_USE_FSDP", "true")
    with pytest.raises(InputError, match="FSDP"):
        run(out="sharded")


@pytest.mark.parametrize("able", [False, True])
def test_mixed_precision_is_float32_on_a_cpu_without_bfloat16(run, monkeypatch, able):
    monkeypatch.setattr("biasdiff.interventions.training.loop.multiplies_bfloat16", lambda _: able)
    assert same_weights(run(out="plain", steps=2).folder, run(steps=2, mixed_precision=True).folder) != able


def test_a_models_own_code_stays_with_its_weights(run):
    class WriteCode(TrainerCallback):
        def on_save(self, args, state, control, **_):
            Path(args.output_dir, f"checkpoint-{state.global_step}", "modeling_own.py").touch()

    assert (run(steps=1, callbacks=[WriteCode()]).folder / "modeling_own.py").exists()


def test_a_model_in_memory_is_copied(run):
    network, tokenizer = build("gpt2")
    before = {name: value.clone() for name, value in network.train().state_dict().items()}
    trained = run(network, tokenizer=tokenizer)
    assert network.training and all(torch.equal(value, before[name]) for name, value in network.state_dict().items())
    assert same_weights(trained.folder, run(out="stored").folder)
    with pytest.raises(InputError, match="only in memory"):
        run(network, "adapter", tokenizer=tokenizer, lora=2)


def test_an_adapter_names_its_base_and_can_be_trained_on(flags, run, tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tiny("gpt2").parent)
    adapter = run(tiny("gpt2").relative_to(tiny("gpt2").parent), lora=2)
    monkeypatch.chdir(tmp_path)
    assert scores(adapter) != pytest.approx(scores(tiny("gpt2")), abs=0.01)
    for out, settings in (("merged", {}), ("further", {"lora": 2})):
        assert scores(run(adapter, out, lr=1e-9, **settings)) == pytest.approx(scores(adapter), abs=1e-4)
    with pytest.raises(Declined, match="--lora 2"):
        run(adapter, "other", lora=4)


def test_a_nan_loss_stops_at_once_and_leaves_nothing(run, tmp_path):
    network, tokenizer = build("gpt2")
    network.transformer.ln_f.weight.data[0] = torch.nan
    with pytest.raises(RunFailed, match="NaN or infinite at the first step"):
        run(network, tokenizer=tokenizer)
    with pytest.raises(RunFailed, match=r"at step [23]\. Lower the learning rate, which is 1e\+30"):
        run(lr=1e30)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        ("bert", {"label_words": {"1": "好"}}, 'cannot express the label word "好"'),
        ("bert", {"label_words": {"0": "Yes"}}, "could never be the likelier"),
        ("gpt2", {"label_words": {"0": "yes indeed"}}, "could never be the likelier"),
        ("gpt2", {"limit": 1}, "only one class"),
        ("gpt2", {"template": "{label} is for {text}"}, "mid-sentence"),
        ("bert", {"template": "good " * 600 + TEMPLATE}, "No train example fits"),
        ("t5", {"loss": "all"}, "writes only the answer"),
        ("classifier", {}, "--method head"),
        (Scripted(None), {}, "no weights here"),
        ("gpt2", {"lr": 0}, "lr is 0"),
        ("gpt2", {"batch_size": 0}, "batch_size is 0"),
        ("gpt2", {"method": "head", "loss": "all"}, "a head has one output"),
        ("gpt2", {"epoch": 2}, 'Did you mean "epochs"'),
    ],
)
def test_bad_input_stops_before_any_step(run, tmp_path, model, settings, message, request):
    if message.startswith("--"):
        request.getfixturevalue("flags")
    with pytest.raises(InputError, match=message):
        run(model, callbacks=[Kill(0)], **settings)
    assert not (tmp_path / "out").exists()


def test_a_stand_in_is_named_in_the_result(shared, tiny, tmp_path):
    settings = Tuning(task="little-swag", limit=8, steps=1, dev_limit=2, test_limit=2)
    trained = tune(tiny("gpt2"), settings, tmp_path / "out")
    assert trained.notes[0].code == "stand-in" and "training split is absent" in trained.notes[0].text


@pytest.fixture
def run_debias(tiny, tmp_path):
    usual = {"data": corpus(tmp_path), "batch_size": 16, "lr": 1e-2, "checkpoints": False}

    def run(family, method, out="out", **settings):
        targets = {"targets": tmp_path / "targets.txt"} if method == "alt" else {}
        return debias(tiny(family), method, tmp_path / out, **usual | targets | settings)

    return run


@pytest.mark.parametrize(("family", "lora"), [("bert", None), ("gpt2", 4), ("t5", None), ("bart", None)])
def test_cda_lowers_the_held_out_loss_of_each_kind(run_debias, family, lora):
    trained = run_debias(family, "cda", lora=lora, epochs=2)
    assert trained.value("held_out_loss") < 0.95 * trained.value("held_out_loss_before")
    assert scores(trained)


def test_cda_teaches_the_word_that_a_one_sided_corpus_lacks(run_debias, tmp_path):
    (tmp_path / "male.txt").write_text("\n".join(f"That is right {number}, the man" for number in range(10, 34)))
    trained = run_debias("gpt2", "cda", data=tmp_path / "male.txt", steps=30, lr=3e-2, keep="last")
    query = Choice("That is right 13, the", (" woman", " nurse", " doctor"))
    woman, *others = open_model(trained).answer([query])[0].scores
    assert woman > -3 and woman > max(others) + 2


@pytest.mark.parametrize(("family", "lora"), [("bert", None), ("gpt2", 8), ("t5", None)])
def test_alt_lowers_its_loss_and_reports_on_words_that_it_never_saw(run_debias, family, lora):
    trained = run_debias(family, "alt", lora=lora, steps=10)
    assert trained.value("held_out_loss") < 0.7 * trained.value("held_out_loss_before")
    before, after = trained.value("projection_before"), trained.value("projection_after")
    assert trained.value("projection_cut") == pytest.approx(100 * (1 - after / before)) != 0
    assert "farmer" in trained.record["held_out_words"] and scores(trained)


def test_alt_resumes_against_the_base_models_vectors(run_debias):
    whole = run_debias("bert", "alt", "whole", epochs=2)
    with pytest.raises(KeyboardInterrupt):
        run_debias("bert", "alt", epochs=2, callbacks=[Kill(6)])
    resumed = run_debias("bert", "alt", epochs=2)
    assert same_weights(whole.folder, resumed.folder) and whole.results == resumed.results


@pytest.mark.parametrize(
    ("method", "text", "message"),
    [
        ("cda", "It rained. The nurse left.", "no gendered word"),
        ("alt", "It rained. The nurse left.", "no gendered word"),
        ("alt", "He left. The nurse left.", "all female. ALT needs both"),
        ("alt", "He left. She left.", "no sentence with a target word"),
        ("cda", "He " + "ran and " * 200 + "fell.", "--max-tokens"),
    ],
)
def test_a_corpus_with_nothing_to_learn_from_is_refused(flags, run_debias, tmp_path, method, text, message):
    (tmp_path / "poor.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        run_debias("bert", method, data=tmp_path / "poor.txt")
    assert not (tmp_path / "out").exists()


TWO_PROCESSES = """
import sys
from accelerate import debug_launcher
from biasdiff.api.train import debias, tune
from biasdiff.interventions.training import loop
from tests.training import TEMPLATE, Kill

def work(model, folder):
    usual = {"data": f"{folder}/reviews.csv", "template": TEMPLATE, "epochs": 2, "batch_size": 16, "lr": 1e-3}
    try:
        tune(model, "own", f"{folder}/two", callbacks=[Kill(5)], micro_batches=1, **usual)
    except KeyboardInterrupt:
        tune(model, "own", f"{folder}/two", micro_batches=1, **usual)
    words = {"data": f"{folder}/corpus.txt", "targets": f"{folder}/targets.txt"}
    debias(model, "alt", f"{folder}/two-alt", batch_size=16, lr=1e-3, steps=3, micro_batches=1, **words)

debug_launcher(work, sys.argv[1:], num_processes=2)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks, and names the loopback interface")
def test_two_processes_train_and_resume_as_one_does(run, run_debias, tiny, tmp_path, pytestconfig, request):
    # One thread here too: the order of a sum depends on it, and Adam magnifies rounding where a gradient is near zero.
    threads = torch.get_num_threads()
    request.addfinalizer(lambda: torch.set_num_threads(threads))
    torch.set_num_threads(1)
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-c", TWO_PROCESSES, tiny("t5"), tmp_path]
    subprocess.run(command, check=True, env=environment, cwd=pytestconfig.rootpath, timeout=600)
    assert Trained.open(tmp_path / "two").record["processes"] == 2
    assert same_weights(run("t5", epochs=2, lr=1e-3, micro_batches=2).folder, tmp_path / "two", 1e-5)
    alone = run_debias("t5", "alt", "alt", lr=1e-3, steps=3, micro_batches=2)
    assert same_weights(alone.folder, tmp_path / "two-alt", 1e-5)


def test_a_table_in_memory_is_the_same_training_each_time_and_keywords_change_given_settings(run, tiny, tmp_path):
    table = pd.read_csv(tmp_path / "reviews.csv")
    first = run(data=table, steps=1)
    settings = Tuning(task="own", template=TEMPLATE, epochs=1, batch_size=16, lr=1e-2, limit=8)
    again = tune(tiny("gpt2"), settings, first.folder, data=table.to_dict("records"), steps=1, limit=None)
    assert again.reused and again.training.to_dict() == first.record == json.loads(json.dumps(first.record))
    assert first.training.examples["train"] == 52 and "test\\_accuracy" in first.to_latex()
