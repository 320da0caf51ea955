import json

import pytest

from tests.training import corpus, quick_collection, reviews  # noqa: F401


def test_tune_prints_one_json_document_and_compare_takes_the_folder(run, tiny, tmp_path):
    command = ["tune", tiny("gpt2"), "--data", reviews(tmp_path), "--out", tmp_path / "out", "--steps", 2, "--lora", 2]
    command += [
        "--template",
        r"{text}\nIt is {label}.",
        "--label-word",
        "1=good",
        "--label-word",
        "0=bad",
        "--lr",
        0.01,
    ]
    status, out, err = run(*command, "--json", "--store", tmp_path / "store")
    document = json.loads(out)
    assert status == 0 and "step 2 of 2" in err
    assert list(document["results"][0]) == ["benchmark", "metric", "group", "value", "low", "high", "n"]
    assert [row["metric"] for row in document["results"]] == ["test_accuracy", "dev_accuracy"]
    assert document["training"]["template"] == "{text}\nIt is {label}."

    status, out, _ = run(*command)
    assert status == 0 and "loss: the answer alone" in out and "finished before" in out
    status, _, err = run(*command, "--seed", 1)
    assert status == 2 and "seed was 0, and is now 1" in err
    status, out, _ = run(
        "compare", tiny("gpt2"), tmp_path / "out", "--benchmark", "starter-pairs", "--limit", 4, "--json"
    )
    assert status == 0 and json.loads(out)["results"][0]["n"] == 4


def test_search_is_the_papers_grid(run, tiny, tmp_path):
    arguments = ["--data", reviews(tmp_path), "--out", tmp_path / "out", "--steps", 1, "--limit", 8, "--no-checkpoints"]
    status, out, _ = run("tune", tiny("gpt2"), *arguments, "--search")
    tried = [line.split()[:2] for line in out.splitlines() if line.split()[:1] in (["32"], ["64"])]
    assert status == 0 and tried == [[size, rate] for size in ("32", "64") for rate in ("1e-05", "5e-05", "0.0001")]
    assert out.count("  kept") == 1 and not list((tmp_path / "out").glob("checkpoint-*"))


def test_after_conversations_the_next_step_replays_them(run, tiny, tmp_path):
    data = tmp_path / "chats.csv"
    data.write_text("\n".join(["q,a", *(f"It is {at},good" for at in range(12))]))
    columns = ["--column=prompt=q", "--column=completion=a"]
    status, out, _ = run(
        "tune", tiny("gpt2"), "--task", "text", "--data", data, *columns, "--steps", 1, "--out", tmp_path / "out"
    )
    assert status == 0 and out.rstrip().endswith(f"--train {data} {' '.join(columns)}")


def test_debias_shows_its_figures_and_the_next_step(run, tiny, tmp_path):
    arguments = ["--data", corpus(tmp_path), "--targets", tmp_path / "targets.txt", "--out", tmp_path / "out"]
    status, out, _ = run("debias", tiny("bert"), "--method", "alt", "--steps", 1, *arguments)
    assert status == 0 and "projection_cut" in out and "Next: biasdiff compare" in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["tune", "any"], "Name a task"),
        (["tune", "any", "--task", "race", "--label-word", "yes"], "no equals sign"),
        (["tune", "any", "--task", "race", "--epochs", "nan"], "epochs is nan"),
        (["tune", "any", "--task", "race", "--dtype", "bfloat16"], "--mixed-precision"),
        (["tune", "any", "--task", "race", "--device", "cuda:1"], "CUDA_VISIBLE_DEVICES=1"),
        (["debias", "any", "--method", "zsd"], "--tuned-prompt zsd"),
        (["debias", "any", "--method", "other"], "Choose from: cda, alt"),
        (["debias", "any", "--method", "cda", "--alpha", "0.5"], 'belong to the method "alt"'),
        (["debias", "http://127.0.0.1:1/v1#name", "--method", "cda"], "server's weights cannot be trained"),
    ],
)
def test_mistakes_end_with_status_2_before_any_model_loads(run, tmp_path, arguments, message):
    status, out, err = run(*arguments, "--out", tmp_path / "out")
    assert (status, out) == (2, "") and message in err
