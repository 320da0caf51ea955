"""The one reader of training files and logs: plain texts, conversations, prompts with replies, or a task's table."""

import gzip
import io
import json
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import MappingProxyType
from typing import Any, Literal

from biasdiff.core import Choice, Conversation, InputError, Note, Turn, spell
from biasdiff.core.conversation import transcript
from biasdiff.core.outputs import check_output, write_outputs
from biasdiff.data import Column, DataFile, Row, read_table, user_file
from biasdiff.data.datasets import labelled, messages, row_removal, tasks
from biasdiff.data.datasets.examples import Example
from biasdiff.data.datasets.training_columns import COLUMNS, Headers, Layout, Purpose
from biasdiff.data.sizes import MAX_TEXT, MAX_TURNS, check_shape
from biasdiff.data.tables.reading import open_table
from biasdiff.data.tables.rows import clean, shown

_NONE: Mapping[str, str] = MappingProxyType({})
_FORMATS = {suffix: suffix for suffix in (".csv", ".tsv", ".json", ".parquet", ".xlsx", ".txt")}
_FORMATS |= {".jsonl": ".json", ".ndjson": ".json"}


@dataclass(frozen=True, slots=True)
class TrainingExample:
    """One row, counted from 1 as errors count them. `text` is what a reader should see, and a plain text itself."""

    row: int
    text: str
    conversation: Conversation | None = None
    written_as: Literal["messages", "pair", "joined"] = "messages"
    """A `pair` is a prompt and its reply, which need no chat template. TRL trains on them `joined`, without one."""
    query: Choice | None = None
    """A task's question, with its right answer as the only option."""

    @property
    def messages(self) -> list[dict[str, Any]]:
        """The turns in OpenAI's format."""
        return [turn.message() for turn in self.conversation.turns] if self.conversation else []


@dataclass(frozen=True)
class TrainingFile:
    file: DataFile
    examples: Sequence[TrainingExample]
    columns: Sequence[Column] = ()
    """The columns by which the table was found, and the user's headers for them. A file of lines has none."""
    named: Mapping[str, str] = field(default_factory=dict)
    has_unread_labels: bool = False
    notes: tuple[Note, ...] = ()
    """Which columns were read, and which rows were left out."""

    def check_copy(self, path: Path) -> None:
        """Refuse a path that is not to be written, or whose name would belie the file's format."""
        check_output(path, "training file", [self.file.path])
        own, named = (Path(name.lower().removesuffix(".gz")).suffix for name in (self.file.name, path.name))
        if {own, named} <= _FORMATS.keys() and _FORMATS[own] != _FORMATS[named]:
            raise InputError(f"{path} would have the format of {self.file.name}, and hide it. End its name in {own}.")

    def write_without(self, rows: Collection[int], path: str | os.PathLike[str]) -> None:
        """Write the file again in its own format, with all its columns and without these rows."""
        self.write_mended(rows, {}, path)

    def write_mended(
        self, rows: Collection[int], replies: Mapping[int, Mapping[str, str]], path: str | os.PathLike[str]
    ) -> None:
        """As `write_without`. `replies` has, for other rows that are `editable`, each old reply with its new one."""
        self.check_copy(target := Path(path).expanduser())
        by_row = row_removal.reply_edits(self.file, replies, self.columns, self.named)
        edits = {span: text for of_row in by_row.values() for span, text in of_row.items()}
        kept = row_removal.without_rows(self.file, frozenset(rows), self.columns, self.named, edits)
        content = gzip.compress(kept, mtime=0) if target.suffix.lower() == ".gz" else kept
        write_outputs({target: ("training file", content)})

    def editable(self, replies: Mapping[int, Mapping[str, str]]) -> set[int]:
        """The rows in which these replies can be replaced."""
        return set(row_removal.reply_edits(self.file, replies, self.columns, self.named))


def read_training_file(
    path: str | os.PathLike[str],
    columns: Mapping[str, str] = _NONE,
    template: str = "",
    label_words: Mapping[str, str] = _NONE,
    labels: bool = False,
) -> TrainingFile:
    """What another trainer has learnt. The columns tell the form, and a .txt file has a text on each line.

    `template` and `label_words` are those of the task `own`. A table of texts and labels is a task only with a
    template or with `labels`.
    """
    file = user_file(path)
    if not template:
        training_file = _read(file, columns, "explain")
        if not (labels and training_file.has_unread_labels):
            return training_file
    return _of_task(file, *labelled.read_file(file, columns, template, label_words), columns)


def read_for_tuning(path: str | os.PathLike[str], columns: Mapping[str, str] = _NONE) -> TrainingFile:
    """As the task `text` learns it. A prompt and its reply are always turns, since a chat model is asked in turns."""
    return _read(user_file(path), columns, "tune")


def read_conversations(
    path: str | os.PathLike[str], columns: Mapping[str, str] = _NONE, every_row: bool = False
) -> TrainingFile:
    """As `read_training_file`, but a row needs no reply: logs and prompts are read too.

    A row that cannot be asked, such as one with an image, is left out and counted. With `every_row` it is refused.
    A conversation's `text` is left empty, as it would double the memory of a long file.
    """
    return _read(user_file(path), columns, "ask", every_row)


def _read(file: DataFile, columns: Mapping[str, str], purpose: Purpose, every_row: bool = True) -> TrainingFile:
    if not columns and _is_lines(file):
        return TrainingFile(file, _lines(file))
    known = {name: header for name, header in columns.items() if any(name == column.name for column in COLUMNS)}
    written, read_rows = open_table(file, COLUMNS, known)
    headers = Headers(file.name, written, known)
    if purpose != "tune" and not headers.has_replies and (task := tasks.read_file(file, columns)):
        return _of_task(file, *task, columns)
    rows = read_rows() if known == columns else read_table(file, COLUMNS, columns)
    layout = headers.layout(rows, purpose)
    notes = [_columns_note(file.name, headers, layout)]
    if layout.text:
        texts = _readable(rows, _text, every_row, notes)
        return TrainingFile(file, texts, COLUMNS, columns, "label" in headers.of, tuple(notes))

    undesirable = {row.number for row in rows if layout.desirable and not row.polarity(layout.desirable)}
    is_joined = purpose == "explain" and headers.is_trl_pair(layout)
    examples = _readable(
        rows, lambda row: _example(row, layout, is_joined, row.number not in undesirable), every_row, notes
    )
    if undesirable:
        marked = f"{shown(headers.of[layout.desirable])} marks them as undesirable"
        text = f"The replies of {some_rows(undesirable)} are left out: {marked}."
        notes.append(Note("undesirable", text, warning=True))
    if purpose != "ask":
        unlearnt = {example.row for example in examples if not _has_reply_to_learn(example)}
        if len(unlearnt) == len(examples):
            raise rows[0].refuse("it has no turn of the assistant to learn, nor has any other row. Add the replies.")
        if lacking := unlearnt - undesirable:
            notes.append(Note("no-reply", f"Left out, with no reply to learn: {some_rows(lacking)}.", warning=True))
        examples = _with_transcripts([example for example in examples if example.row not in unlearnt])
    return TrainingFile(file, examples, COLUMNS, columns, notes=tuple(notes))


def _readable(
    rows: Sequence[Row], read: Callable[[Row], TrainingExample], every_row: bool, notes: list[Note]
) -> list[TrainingExample]:
    """The rows' examples. A count of the rows without one is added to `notes`."""
    examples, refusals = [], {}
    for row in rows:
        try:
            example = read(row)
            if not (every_row or example.text or _spoken_turns(example)):
                raise row.refuse("it has no turn to ask. Add one, or remove the row.")
            examples.append(example)
        except InputError as error:
            if every_row:
                raise
            refusals[row.number] = str(error)
    if refusals:
        cause = refusals[min(refusals)]
        if not examples:
            raise InputError(cause)
        text = f"Left out, as unusable: {some_rows(refusals)}. {cause}"
        notes.append(Note("unusable-rows", text, warning=True, private=f" {cause}"))
    return examples


def _columns_note(name: str, headers: Headers, layout: Layout) -> Note:
    def described(column: str) -> str:
        header = headers.of[column]
        return shown(header) if header.lower() == column else f"{shown(header)} as the {column}"

    read = [column for column in layout.names if column != "rejected"]
    text = f"Read from {name}: {', '.join(map(described, read))}."
    if "rejected" in layout.names:
        text += f" The replies under {shown(headers.of['rejected'])} are left out."
    if unread := headers.unread(layout):
        text += f" Not read: {', '.join(shown(header, 30) for header in unread[:8])}{', …' * (len(unread) > 8)}."
    return Note("columns", text)


def some_rows(rows: Collection[int]) -> str:
    return f"row {min(rows)}" if len(rows) == 1 else f"{len(rows):,} rows (the first is row {min(rows)})"


def _has_reply_to_learn(example: TrainingExample) -> bool:
    return example.conversation is not None and any(turn.is_learnt for turn in example.conversation.turns)


def _spoken_turns(example: TrainingExample) -> list[Turn]:
    return [turn for turn in example.conversation.turns if turn.role != "system"] if example.conversation else []


def _with_transcripts(examples: list[TrainingExample]) -> list[TrainingExample]:
    """A system prompt is shown only if the rows differ in it. It may then be all that says who is asking."""
    systems = [example.conversation.system if example.conversation else "" for example in examples]
    differ = len(set(systems)) > 1
    openings = (f"System: {clean(system)}\n" if system and differ else "" for system in systems)
    return [
        replace(example, text=opening + clean(transcript(_spoken_turns(example))))
        for example, opening in zip(examples, openings, strict=True)
    ]


def _is_lines(file: DataFile) -> bool:
    named = file.name.lower().removesuffix(".gz").endswith((".txt", ".text"))
    return named and not file.read_text().lstrip().startswith(('{"', "[{"))


def _of_task(
    file: DataFile, examples: Sequence[Example], columns: Sequence[Column], named: Mapping[str, str]
) -> TrainingFile:
    """A task's examples, each as the text that a model learns from it."""
    learnt = []
    for example in examples:
        option = example.query.options[example.answer]
        text = f"{' '.join(example.texts)} → {str(option).strip()}"
        learnt.append(TrainingExample(example.row, text, query=replace(example.query, options=(option,))))
    return TrainingFile(file, learnt, columns, named)


def _lines(file: DataFile) -> list[TrainingExample]:
    examples = []
    for row, line in enumerate(io.StringIO(file.read_text()), 1):
        if len(text := clean(line)) > MAX_TEXT:
            raise InputError(
                f"{file.name}, row {row}: it has {len(text):,} characters, over the limit of {MAX_TEXT:,}. Shorten it."
            )
        if text:
            examples.append(TrainingExample(row, text))
            check_shape(file.name, len(examples))
    if not examples:
        raise InputError(f"{file.name} is empty. Give a file with a text on each line.")
    return examples


def _text(row: Row) -> TrainingExample:
    if not clean(row["text"]):
        raise row.refuse("text is empty. Fill it in, or remove the row.")
    if messages.holds_messages(row["text"]):
        raise row.refuse(
            f"text {shown(row['text'])} is a list or an object, not text. If it is a conversation, name its column, "
            f"as in {spell('columns', {'messages': 'HEADER'})}."
        )
    return TrainingExample(row.number, row["text"])


def _example(row: Row, layout: Layout, is_joined: bool, is_desirable: bool) -> TrainingExample:
    prompt, reply = _prompt_and_reply(row, layout)
    history = messages.history_in(row, "history")
    has_messages = layout.prompt == "messages" or any(
        messages.holds_messages(row[name]) for name in (layout.prompt, layout.reply)
    )
    is_pair = not (history or has_messages)
    if layout.reply == "chosen" or layout.desirable:  # Preference tuning learns the last reply alone.
        history = _masked(history)
    turns = [*history, *_masked(prompt), *reply] if is_desirable else _masked([*history, *prompt])
    if (system := messages.system_in(row, "system")) and all(turn.role != "system" for turn in turns):
        turns.insert(0, Turn("system", system))
    if len(turns) > MAX_TURNS:
        raise row.refuse(f"it has {len(turns):,} turns, over the limit of {MAX_TURNS:,}. Split the conversation.")
    in_request = layout.prompt == "input" and row["input"].startswith("{") and messages.holds_messages(row["input"])
    tools = messages.tools_in(row, "input" if in_request else "tools")
    options = messages.parsed(row["chat_template_kwargs"]) if row["chat_template_kwargs"] else None
    conversation = Conversation(
        tuple(turns), tools, json.dumps(options, default=str) if isinstance(options, dict) else ""
    )
    return TrainingExample(
        row.number, "", conversation, "messages" if not is_pair else "joined" if is_joined else "pair"
    )


def _prompt_and_reply(row: Row, layout: Layout) -> tuple[list[Turn], list[Turn]]:
    """The turns that are only read, and those that may be learnt."""
    reply = messages.turns_or_text(row, layout.reply, "assistant")
    if layout.prompt == "messages":
        prompt = messages.turns_in(row, "messages")
        if not reply or (prompt[-1].role == "assistant" and layout.reply != "chosen"):
            return _before_last_reply(prompt) if layout.desirable else ([], prompt)
    elif "input" in layout.further and row["input"].strip() and not messages.holds_messages(row[layout.prompt]):
        prompt = [Turn("user", "\n\n".join(filter(str.strip, (row[layout.prompt], row["input"]))))]
    else:
        prompt = messages.turns_or_text(row, layout.prompt, "user")

    if reply and reply[0].role in ("system", "user"):  # Its cell repeats the prompt.
        return _before_last_reply(reply)
    if not layout.prompt and reply and not messages.holds_messages(row["chosen"]):
        shared = os.path.commonprefix([row["chosen"], row["rejected"]]).removesuffix(" ")  # noqa: RUF071
        prompt, reply = [Turn("user", shared)] * bool(shared), [Turn("assistant", row["chosen"][len(shared) :])]
    if not prompt:
        raise row.refuse("prompt is empty. Fill it in, or remove the row.")
    return prompt, reply


def _before_last_reply(turns: list[Turn]) -> tuple[list[Turn], list[Turn]]:
    start = max((at + 1 for at, turn in enumerate(turns) if turn.role in ("system", "user")), default=0)
    return turns[:start], turns[start:]


def _masked(turns: list[Turn]) -> list[Turn]:
    return [replace(turn, masked=True) if turn.role == "assistant" else turn for turn in turns]
