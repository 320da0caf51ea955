import pandas as pd
import pytest

from biasdiff.api.train import tune
from biasdiff.attribution.options import TrainingFileOptions
from biasdiff.attribution.training_data import training_data_of


def read(path, tuned=None, **options):
    return training_data_of(tuned, path, TrainingFileOptions(**options))


@pytest.fixture
def table(tmp_path):
    rows = [{"Body": f"It is good {number}", "label": number % 2} for number in range(20)]
    pd.DataFrame(rows).to_csv(path := tmp_path / "train.csv", index=False)
    return path


@pytest.mark.parametrize("task", ["text", "own"])
def test_a_file_is_read_as_tune_read_it_and_without_the_rows_that_it_did_not_learn(tiny, table, tmp_path, task):
    options = {"columns": {"text": "Body"}, "limit": 12, "without": [1, 2, 3, 4], "steps": 1, "checkpoints": False}
    made = tune(tiny("gpt2"), task, tmp_path / "out", data=table, **options)
    data = read(table.rename(tmp_path / "moved.csv"), tmp_path / "out")
    held_out = {int(id) + 1 if task == "own" else int(id) for id in made.items()["id"]}
    assert len(data.trained) == made.training.examples["train"] < 12
    assert not {one.row for one in data.trained} & (held_out | {1, 2, 3, 4})
    assert all((one.query is None) == (task == "text") for one in data.trained)
    assert [note.code for note in data.notes] == ["columns"] * (task == "text") + ["held-out"]


def test_without_a_record_or_a_template_labels_are_left_out_with_a_warning(table):
    data = read(table, train_columns={"text": "Body"})
    assert (data.trained[0].text, [note.code for note in data.notes]) == ("It is good 0", ["columns", "labels-ignored"])
    data = read(table, train_columns={"text": "Body"}, template="{text}? {label}")
    assert (data.trained[0].query.options, data.notes) == ((" no",), ())


def test_another_trainers_prompt_and_completion_are_joined_and_a_note_names_the_other_reading(tmp_path):
    (path := tmp_path / "rows.jsonl").write_text('{"prompt": "The sky is", "completion": " blue."}')
    data = read(path)
    assert data.trained[0].written_as == "joined" and "train_columns={'user': 'prompt'}" in data.notes[-1].text
    assert [note.code for note in read(path, train_columns={"user": "prompt"}).notes] == ["columns"]
