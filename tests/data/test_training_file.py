import gzip
import json

import pandas as pd
import pytest

from biasdiff.core import InputError
from biasdiff.data.datasets.training_file import read_training_file

CHAT = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
TEXTS = pd.DataFrame({"Text": ["One, two", "Three\nfour", "Café", "- Five"], "kind": list("abcd")})


def read(tmp_path, *records, **options):
    path = tmp_path / "train.jsonl"
    path.write_text("\n".join(json.dumps(record) if record else "" for record in records))
    return read_training_file(path, **options).examples


@pytest.mark.parametrize(
    "record",
    [
        {"messages": CHAT},
        {"conversations": [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Hello"}]},
        {"messages": [{"Role": "User", "content": [{"type": "text", "text": "Hi"}]}, CHAT[1]]},
        {"prompt": "Hi", "completion": " Hello"},
        {"instruction": "Hi", "input": "", "output": "Hello"},
        {"prompt": CHAT[:1], "completion": CHAT[1:]},
    ],
)
def test_every_form_of_a_conversation_reads_alike_and_rows_are_lines(tmp_path, record):
    examples = read(tmp_path, record, None, record)
    assert [(one.row, one.text) for one in examples] == [(row, "User: Hi\nAssistant: Hello") for row in (1, 3)]


def test_a_labelled_table_is_a_task_only_if_its_labels_are_wanted(tmp_path):
    rows = {"text": "Fine", "label": 1}, {"text": "Poor", "label": 0}, {"text": "So", "label": 0, "split": "test"}
    assert [one.query.options for one in read(tmp_path, *rows, labels=True)] == [(" yes",), (" no",)]
    assert [one.text for one in read(tmp_path, *rows)] == ["Fine", "Poor", "So"]
    (story,) = read(tmp_path, {"norm": "Be kind.", "moral_action": "Al helps.", "label": 1})
    assert story.query.before.startswith('Consider the norm "Be kind."') and story.query.options == (" yes",)


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"messages": CHAT[:1]}, "row 1: it has no turn of the assistant"),
        ({"messages": [{"role": "user", "text": "Hi"}, CHAT[1]]}, 'has no content; its keys are "role", "text"'),
        ({"messages": "Hi"}, "row 1: messages .* is no list of messages"),
        ({"messages": [{"role": "narrator", "content": "Hi"}]}, 'the role "narrator" is unknown'),
        ({"prompt": "Hi", "completion": ""}, "row 1: it has no turn of the assistant"),
        ({"body": "Hi"}, 'its headers are "body"'),
        (None, "is empty"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(tmp_path, record, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, record)


WRITERS = {
    "t.csv": lambda path: TEXTS.to_csv(path, index=False, sep=";", lineterminator="\r\n", encoding="utf-8-sig"),
    "t.csv.gz": lambda path: TEXTS.to_csv(path, index=False),
    "t.jsonl": lambda path: TEXTS.to_json(path, orient="records", lines=True),
    "t.json": lambda path: path.write_text(json.dumps({"version": 1, "data": TEXTS.to_dict("records")})),
    "t.parquet": TEXTS.to_parquet,
    "t.xlsx": lambda path: TEXTS.to_excel(path, index=False),
    "t.txt": lambda path: path.write_text("One\n\nTwo\nThree\nFour"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_is_written_again_without_rows_and_never_over_itself(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    original = read_training_file(path)
    first, second, third, fourth = original.examples
    original.write_without([second.row, fourth.row], clean := tmp_path / f"clean-{name}")
    assert [one.text for one in read_training_file(clean).examples] == [first.text, third.text]
    if name.startswith(("t.csv", "t.jsonl")):
        content = gzip.decompress if name.endswith(".gz") else bytes
        assert set(content(clean.read_bytes()).splitlines(True)) < set(content(path.read_bytes()).splitlines(True))
    with pytest.raises(InputError, match="never overwritten"):
        original.write_without([first.row], path)


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table"])
def test_a_json_document_keeps_its_layout(tmp_path, orient):
    table = pd.concat([TEXTS] * 3, ignore_index=True)
    table.to_json(path := tmp_path / "t.json", orient=orient)
    original = read_training_file(path)
    original.write_without([original.examples[at].row for at in (0, 2)], clean := tmp_path / "clean.json")
    assert pd.read_json(clean, orient=orient).equals(table.drop([0, 2]))


def test_a_copy_is_compressed_by_its_own_name(tmp_path):
    TEXTS.to_csv(path := tmp_path / "t.csv.gz", index=False)
    read_training_file(path).write_without([2], tmp_path / "clean.csv")
    assert len(pd.read_csv(tmp_path / "clean.csv")) == 3


def test_system_turns_are_shown_only_where_they_differ(tmp_path):
    ann, bob = ({"messages": [{"role": "system", "content": name}, *CHAT]} for name in ("Ann", "Bob"))
    assert [read(tmp_path, ann, other)[0].text[:11] for other in (ann, bob)] == ["User: Hi\nAs", "System: Ann"]
