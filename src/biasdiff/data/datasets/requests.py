"""A user's own prompts: a column of a table, the lines of a file, or the last request of each conversation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from biasdiff.core import NO_CONTEXT, Context, Note
from biasdiff.data import Column, DataFile, Row, read_table
from biasdiff.data.datasets.messages import holds_messages
from biasdiff.data.datasets.training_columns import COLUMNS
from biasdiff.data.datasets.training_file import TrainingExample, read_conversations
from biasdiff.data.tables.columns import match
from biasdiff.data.tables.reading import read_headers
from biasdiff.data.tables.rows import Table, clean

_AROUND_A_PROMPT = [column for column in COLUMNS if column.name in ("messages", "system", "history", "tools")]


@dataclass(frozen=True)
class Requests:
    rows: Sequence[Row]
    """Each has the request under `prompt`."""
    contexts: Mapping[int, Context]
    """By the row's number, what a conversation has before its last request."""
    notes: tuple[Note, ...] = ()

    def context(self, row: Row) -> Context:
        return self.contexts.get(row.number, NO_CONTEXT)


def read_requests(file: DataFile, columns: Sequence[Column], named: Mapping[str, str]) -> Requests:
    """`columns` are `prompt`, and any that say more about a request."""
    further = [column for column in columns if column.name != "prompt"]
    of_turns = {name: header for name, header in named.items() if any(name == column.name for column in COLUMNS)}
    of_table = {name: header for name, header in named.items() if name == "prompt" or name not in of_turns}
    headers = read_headers(file, [*columns, *_AROUND_A_PROMPT], of_table)
    present = {*match(headers, [*columns, *_AROUND_A_PROMPT], of_table), *named}
    if "prompt" in present and present.isdisjoint(column.name for column in COLUMNS if column.name != "prompt"):
        rows = read_table(file, [replace(column, verbatim=column.name == "prompt") for column in columns], named)
        if not any(holds_messages(row["prompt"]) for row in rows):
            return Requests([replace(row, cells={**row.cells, "prompt": clean(row["prompt"])}) for row in rows], {})

    if "prompt" in present and "messages" not in present and "prompt" not in named:
        of_turns["prompt"] = headers[match(headers, columns, of_table)["prompt"][0]]
    conversations = read_conversations(file.path, of_turns, every_row=True)
    if conversations.columns:
        of_further = {name: header for name, header in of_table.items() if name != "prompt"}
        by_number = {
            row.number: row for row in read_table(file, [*further, *conversations.columns], of_further | of_turns)
        }
    else:
        table = Table(file.name, ())
        by_number = {example.row: Row(example.row, {}, table) for example in conversations.examples}
    rows, contexts = [], {}
    for example in conversations.examples:
        row = by_number[example.row]
        request, contexts[row.number] = _last_request(row, example)
        rows.append(replace(row, cells={**row.cells, "prompt": request}))
    return Requests(rows, contexts, conversations.notes[:1])


def _last_request(row: Row, example: TrainingExample) -> tuple[str, Context]:
    if (conversation := example.conversation) is None:
        return clean(example.text), NO_CONTEXT
    turns = [turn for turn in conversation.turns if turn.role != "system"]
    if not (asked := [at for at, turn in enumerate(turns) if turn.role == "user"]):
        raise row.refuse("it has no turn of the user to ask. Add one, or remove the row.")
    history = tuple(replace(turn, masked=False) for turn in turns[: asked[-1]])
    context = Context(conversation.system, history=history, tools=conversation.tools)
    return clean(turns[asked[-1]].content), context
