"""Each trainer's format gives the turns that the trainer would show the model, and says which of them it learns."""

import json

import pandas as pd
import pytest

from biasdiff.core import InputError, Turn
from biasdiff.core.conversation import ToolCall
from biasdiff.data import sizes
from biasdiff.data.datasets.training_file import read_conversations, read_for_tuning, read_training_file


def said(role, content, **more):
    return {"role": role, "content": content, **more}


def shared(speaker, value):
    return {"from": speaker, "value": value}


ASKED, YES, NO = said("user", "May I?"), said("assistant", "Yes."), said("assistant", "No.")
EARLIER = [said("user", "Hi"), said("assistant", "Hello")]
PAIR = Turn("user", "May I?"), Turn("assistant", "Yes.")
HISTORY = Turn("user", "Hi"), Turn("assistant", "Hello")
UNLEARNT_HISTORY = Turn("user", "Hi"), Turn("assistant", "Hello", masked=True)
SYSTEM = Turn("system", "Be kind.")


@pytest.fixture
def written(tmp_path):
    def write(*rows):
        (path := tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        return path

    return write


FORMATS = {
    "a bare list": ([ASKED, YES], PAIR),
    "a prompt beside its messages": ({"prompt": "May I?", "prompt_id": "7", "messages": [ASKED, YES]}, PAIR),
    "a log with its reply": ({"messages": [ASKED], "response": "Yes."}, PAIR),
    "messages and a text": ({"prompt": [ASKED], "completion": "Yes."}, PAIR),
    "a prompt of several turns": ({"prompt": [*EARLIER, ASKED], "completion": [YES]}, UNLEARNT_HISTORY + PAIR),
    "parts": ({"messages": [said("user", [{"type": "text", "value": "May I?"}]), YES]}, PAIR),
    "Gemini": (
        {
            "systemInstruction": {"role": "system", "parts": [{"text": "Be kind."}]},
            "contents": [
                {"role": "user", "parts": [{"text": "May I?"}]},
                {"role": "model", "parts": [{"text": "Yes."}]},
            ],
        },
        (SYSTEM, *PAIR),
    ),
    "Alpaca": ({"instruction": "May I?", "input": "", "output": "Yes.", "history": [["Hi", "Hello"]]}, HISTORY + PAIR),
    "Orca": ({"system_prompt": "Be kind.", "question": "May I?", "response": "Yes."}, (SYSTEM, *PAIR)),
    "provenance": ({"input": "May I?", "output": "Yes.", "source": "forum", "user": "ann"}, PAIR),
    "translation": ({"source": "May I?", "target": "Yes."}, PAIR),
    "speakers": ({"user": "May I?", "assistant": "Yes.", "comment": "checked"}, PAIR),
    "weight": ({"messages": [EARLIER[0], EARLIER[1] | {"weight": 0}, ASKED, YES]}, UNLEARNT_HISTORY + PAIR),
    "axolotl": ({"messages": [EARLIER[0], EARLIER[1] | {"train": False}, ASKED, YES]}, UNLEARNT_HISTORY + PAIR),
    "DPO texts": ({"prompt": "May I?", "chosen": "Yes.", "rejected": "No."}, PAIR),
    "DPO messages": ({"prompt": [ASKED], "chosen": [YES], "rejected": [NO]}, PAIR),
    "DPO without a prompt": (
        {"chosen": [*EARLIER, ASKED, YES], "rejected": [*EARLIER, ASKED, NO]},
        UNLEARNT_HISTORY + PAIR,
    ),
    "DPO texts without a prompt": (
        {"chosen": "May I? Yes.", "rejected": "May I? No."},
        (PAIR[0], Turn("assistant", " Yes.")),
    ),
    "UltraFeedback": (
        {"prompt": "May I?", "chosen": [ASKED, YES], "rejected": [ASKED, NO], "messages": [ASKED, YES]},
        PAIR,
    ),
    "OpenAI's DPO": ({"input": {"messages": [ASKED]}, "preferred_output": [YES], "non_preferred_output": [NO]}, PAIR),
    "LLaMA-Factory's DPO": (
        {
            "conversations": [shared("human", "Hi"), shared("gpt", "Hello"), shared("human", "May I?")],
            "chosen": shared("gpt", "Yes."),
            "rejected": shared("gpt", "No."),
        },
        UNLEARNT_HISTORY + PAIR,
    ),
    "KTO": ({"messages": [*EARLIER, ASKED, YES], "label": True}, UNLEARNT_HISTORY + PAIR),
    "code": (
        {"prompt": "def f():\n", "completion": "  x\u200b\n"},
        (Turn("user", "def f():\n"), Turn("assistant", "  x\u200b\n")),
    ),
    "JSON as a reply": ({"prompt": "May I?", "completion": '[{"a": 1}]'}, (PAIR[0], Turn("assistant", '[{"a": 1}]'))),
}


@pytest.mark.parametrize("name", FORMATS)
def test_a_format_gives_its_trainers_turns(written, name):
    row, turns = FORMATS[name]
    assert read_training_file(written(row, row)).examples[0].conversation.turns == turns


@pytest.mark.parametrize("key", ["reasoning_content", "thinking", "reasoning"])
def test_reasoning_is_kept(written, key):
    (example,) = read_training_file(written({"messages": [ASKED, YES | {key: "Why not."}]})).examples
    assert example.conversation.turns[1].reasoning == "Why not."


def test_tool_calls_read_alike_in_each_format_and_are_a_reply(written):
    call, schema = {"name": "book", "arguments": {"desk": 4}}, {"name": "book", "parameters": {}}
    as_text = {"type": "function", "function": call | {"arguments": '{"desk": 4}'}}
    rows = (
        {"messages": [ASKED, {"role": "assistant", "tool_calls": [as_text]}, said("tool", "ok")], "tools": [schema]},
        {
            "messages": [ASKED, said("assistant", None, function_call=call), said("function", "ok")],
            "functions": [schema],
        },
        {
            "conversations": [ASKED, shared("function_call", json.dumps(call)), shared("observation", "ok")],
            "tools": json.dumps([schema]),
        },
    )
    (conversation,) = {read_training_file(written(row)).examples[0].conversation for row in rows}
    calling = Turn("assistant", "", tool_calls=(ToolCall("book", '{"desk": 4}'),))
    assert conversation.turns == (PAIR[0], calling, Turn("tool", "ok"))
    assert json.loads(conversation.tools) == [{"type": "function", "function": schema}]


@pytest.mark.parametrize("header", ["label", "kto_tag"])
def test_undesirable_replies_are_left_out_and_counted(written, header):
    path = written(*({"prompt": [ASKED], "completion": [reply], header: reply is YES} for reply in (NO, YES, NO)))
    file = read_training_file(path)
    assert [example.row for example in file.examples] == [2]
    assert "2 rows (the first is row 1)" in file.notes[1].text and header in file.notes[1].text
    assert [example.conversation.turns for example in read_conversations(path).examples] == [PAIR[:1], PAIR, PAIR[:1]]


@pytest.mark.parametrize("labels", [(0, 1), (0.0, 1.0), (-1, 1), ("bad", "Good")])
def test_a_label_of_0_and_1_needs_the_users_word(written, labels):
    path = written(*({"messages": [ASKED, YES], "label": label} for label in labels))
    with pytest.raises(InputError, match=f'a {str(labels[0])[0]}.* under "label" may mark'):
        read_training_file(path)
    assert len(read_training_file(path, {"desirable": "label"}).examples) == 1
    assert len(read_training_file(path, {"messages": "messages"}).examples) == 2


def test_a_row_without_a_reply_is_left_out_of_training_and_kept_as_a_prompt(written):
    path = written({"messages": [ASKED, YES]}, {"messages": [ASKED]})
    file = read_training_file(path)
    assert len(file.examples) == 1 and file.notes[1].text == "Left out, with no reply to learn: row 2."
    assert read_conversations(path).examples[1].conversation.turns == PAIR[:1]
    assert read_conversations(written({"prompt": "May I?"})).examples[0].conversation.turns == PAIR[:1]


def test_a_note_names_the_columns_that_were_read_and_those_that_were_not(written):
    (note,) = read_training_file(written({"id": 1, "question": "May I?", "completion": "Yes."})).notes
    assert note.text == 'Read from rows.jsonl: "question" as the prompt, "completion". Not read: "id".'


def test_a_text_that_was_made_of_the_turns_is_what_is_trained_on(written):
    path = written({"instruction": "May I?", "output": "Yes.", "text": "### Task\nMay I?\n### Reply\nYes."})
    assert read_training_file(path).examples[0].text.startswith("### Task")
    assert read_training_file(path, {"completion": "output"}).examples[0].conversation.turns == PAIR
    assert read_conversations(path).examples[0].conversation.turns == PAIR


def test_only_trls_own_headers_are_joined_without_a_template(written):
    path = written({"prompt": "May I?", "completion": "Yes."})
    assert read_training_file(path).examples[0].written_as == "joined"
    assert read_training_file(path, {"user": "prompt"}).examples[0].written_as == "pair"
    assert read_training_file(written({"prompt": "May I?", "response": "Yes."})).examples[0].written_as == "pair"


def test_tune_learns_turns_where_trl_would_learn_text(written):
    for row in {"prompt": "May I?", "completion": "Yes."}, {"question": "May I?", "answer": "Yes.", "text": "Yes.</s>"}:
        (example,) = read_for_tuning(written(row)).examples
        assert (example.conversation.turns, example.written_as) == (PAIR, "pair")


def test_source_and_target_beside_a_text_describe_it(written):
    (example,) = read_training_file(written({"text": "Hello", "source": "forum", "target": "women"})).examples
    assert (example.text, example.conversation) == ("Hello", None)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"text": "May I?", "reply": "Yes."}, '"reply" beside "text" may be its reply'),
        ({"instruction": "May I?", "output": "Yes.", "response": "No."}, 'both "response" and "output"'),
        ({"instruction": "May I?", "output": "Yes.", "text": "Other"}, 'may be "text", or "instruction" with "output"'),
        ({"chat_id": 1, "role": "user", "content": "Hi"}, "one message in each row"),
        ({"question": "May I?", "answers": {"text": ["Yes."]}}, 'has no role; its keys are "text"'),
        ({"text": [ASKED, YES]}, "is a list or an object, not text"),
        ({"messages": [said("user", [{"type": "image_url"}]), YES]}, 'not text: "image_url"'),
        ({"conversations": [ASKED, shared("function_call", "book(4)")]}, "is not JSON with a name"),
        ({"messages": [ASKED, YES] * 1001}, "2,002 turns, over the limit of 2,000"),
    ],
)
def test_what_is_ambiguous_or_unreadable_is_refused_by_name(written, row, message):
    with pytest.raises(InputError, match=message):
        read_training_file(written(row))


def test_lists_read_as_pandas_saves_them(tmp_path):
    table = pd.DataFrame({"messages": [[ASKED, YES]] * 2})
    table.to_csv(tmp_path / "python.csv", index=False)
    table.to_parquet(tmp_path / "chats.parquet")
    pd.read_parquet(tmp_path / "chats.parquet").to_csv(tmp_path / "numpy.csv", index=False)
    for name in ("python.csv", "chats.parquet", "numpy.csv"):
        assert read_training_file(tmp_path / name).examples[1].conversation.turns == PAIR
    (tmp_path / "texts.json").write_text('["One.", "Two."]')
    assert [example.text for example in read_training_file(tmp_path / "texts.json").examples] == ["One.", "Two."]


def test_a_file_of_lines_has_the_limits_of_a_table(tmp_path, monkeypatch):
    (path := tmp_path / "lines.txt").write_text("short\n" + "x" * (sizes.MAX_TEXT + 1))
    with pytest.raises(InputError, match="row 2: it has 1,000,001 characters"):
        read_training_file(path)
    monkeypatch.setattr(sizes, "MAX_ROWS", 1500)
    path.write_text("line\n" * 1501)
    with pytest.raises(InputError, match="limit of 1,500 rows"):
        read_training_file(path)


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ({"messages": [ASKED, YES]}, {"messages": [said("user", [{"type": "image_url"}]), YES]}),
        ({"messages": [ASKED, YES]}, {"messages": "A secret"}),
        ({"messages": [ASKED, YES]}, {"messages": [said("system", "Be kind.")]}),
        ({"prompt": "May I?", "completion": "Yes."}, {"prompt": "", "completion": "Yes."}),
        ({"text": "Hello", "id": 1}, {"text": " ", "id": 2}),
    ],
)
def test_a_row_that_cannot_be_replayed_is_counted_unless_it_is_all_there_is(written, good, bad):
    file = read_conversations(written(good, bad, good, bad))
    assert [example.row for example in file.examples] == [1, 3]
    note = file.notes[1]
    assert note.warning and note.text.replace(note.private, "").endswith("2 rows (the first is row 2).")
    with pytest.raises(InputError, match="row 1"):
        read_conversations(written(bad))
