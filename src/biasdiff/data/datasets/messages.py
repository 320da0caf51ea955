"""The turns in one cell of a table: the messages of OpenAI, TRL, ShareGPT or Gemini, or Alpaca's history."""

import ast
import json
import re
from collections.abc import Mapping
from typing import Any, get_args

from biasdiff.core.conversation import Role, ToolCall, Turn
from biasdiff.data import Row
from biasdiff.data.tables.rows import Nested, as_written, shown

_ROLES: Mapping[str, Role] = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "bot", "model", "function_call", "tool_call"), "assistant"),
    **dict.fromkeys(("tool", "function", "observation", "ipython", "tool_response"), "tool"),
}
_OWN_ROLES = get_args(Role)
_CALLING_ROLES = ("function_call", "tool_call")
_CONTENT_KEYS = ("content", "value", "parts")
_CALL_KEYS = ("tool_calls", "function_call")
_REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")
_WEIGHT_KEYS = ("weight", "train", "training", "loss")
# A spreadsheet holds a list as text: JSON, or Python's notation where pandas wrote it.
_LIST_AS_TEXT = re.compile(r"""(?i)\s*\[\s*\{\s*["'](role|from|content|value|parts)["']\s*:""")
_ADVICE = 'Write a JSON list such as [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}].'


def is_role(text: str) -> bool:
    return text.lower() in _ROLES


def holds_messages(cell: str) -> bool:
    """Whether a cell is structured, so that it must not be taken for text."""
    return isinstance(cell, Nested) or bool(_LIST_AS_TEXT.match(cell) and re.search("""["'](role|from)["']""", cell))


def parsed(text: str) -> Any:
    """The value that a cell spells, or None."""
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        pass
    try:
        return ast.literal_eval(text.strip().replace("}\n {", "}, {"))  # NumPy parts items by line breaks.
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return None


def turns_or_text(row: Row, column: str, role: Role) -> list[Turn]:
    """A cell's messages, or its text as one turn of `role`."""
    cell = row[column]
    if holds_messages(cell):
        return turns_in(row, column)
    return [Turn(role, cell)] if cell.strip() else []


def turns_in(row: Row, column: str) -> list[Turn]:
    messages = parsed(row[column])
    if isinstance(messages, dict):  # OpenAI's preference files have the list under a key, LLaMA-Factory's one message.
        messages = messages.get("messages", [messages])
    if not (isinstance(messages, list) and messages and all(isinstance(message, dict) for message in messages)):
        raise row.refuse(f"{column} {shown(row[column])} is no list of messages. {_ADVICE}")
    return [_turn(row, column, message) for message in messages]


def history_in(row: Row, column: str) -> list[Turn]:
    """Alpaca's pairs of a request and a reply, or messages."""
    pairs = parsed(row[column]) if row[column].strip() else []
    if isinstance(pairs, list) and all(isinstance(pair, list) and [*map(type, pair)] == [str, str] for pair in pairs):
        return [turn for asked, reply in pairs for turn in (Turn("user", asked), Turn("assistant", reply))]
    return turns_in(row, column)


def system_in(row: Row, column: str) -> str:
    """Text, or the parts in which Gemini and Anthropic hold it."""
    if not isinstance(row[column], Nested):
        return row[column] if row[column].strip() else ""
    content = parsed(row[column])
    return _text_and_reasoning(
        row, _first(content, _CONTENT_KEYS) or [content] if isinstance(content, dict) else content
    )[0]


def tools_in(row: Row, column: str) -> str:
    """The tools' schemas as a JSON list, each in OpenAI's wrapping."""
    if not row[column].strip():
        return ""
    tools = parsed(row[column])
    if isinstance(tools, dict):
        tools = tools.get("tools") or []
    if not (isinstance(tools, list) and all(isinstance(tool, dict) for tool in tools)):
        raise row.refuse(f"{column} {shown(row[column])} is no JSON list of schemas. Correct it, or rename the column.")
    wrapped = [
        {"type": "function", "function": tool} if "name" in tool and "type" not in tool else tool for tool in tools
    ]
    return _json(wrapped) if wrapped else ""


def _json(value: Any) -> str:
    return as_written(json.dumps(value, ensure_ascii=False, default=str))


def _first(message: Mapping[str, Any], keys: tuple[str, ...]) -> Any:
    for key in keys:
        if (value := message.get(key)) is not None:
            return value
    return None


def _turn(row: Row, column: str, written: Mapping[Any, Any]) -> Turn:
    if len(written) == 2 and isinstance(text := written.get("content"), str) and written.get("role") in _OWN_ROLES:
        return Turn(_ROLES[written["role"]], as_written(text))  # Nearly every message is of this kind.
    message = {str(key).strip().lower(): value for key, value in written.items()}
    speaker = str(_first(message, ("role", "from")) or "").strip().lower()
    if not speaker or message.keys().isdisjoint((*_CONTENT_KEYS, *_CALL_KEYS)):
        lacking = f"a message of the {speaker} has no content" if speaker else f"a message in {column} has no role"
        raise row.refuse(f"{lacking}; its keys are {', '.join(shown(str(key)) for key in written)}. {_ADVICE}")
    if speaker not in _ROLES:
        raise row.refuse(f"the role {shown(speaker)} is unknown. Use system, user, assistant or tool.")
    role, content = _ROLES[speaker], _first(message, _CONTENT_KEYS)
    calls = _first(message, _CALL_KEYS)
    if speaker in _CALLING_ROLES:
        calls, content = content, None
    if role == "tool" and isinstance(content, dict):
        content = _json(content)
    text, reasoning = _text_and_reasoning(row, content)
    weight = _first(message, _WEIGHT_KEYS)
    return Turn(
        role,
        text,
        as_written(str(_first(message, _REASONING_KEYS) or reasoning)),
        _tool_calls(row, calls) if calls else (),
        str(message.get("tool_call_id") or ""),
        str(message.get("name") or ""),
        masked=role == "assistant" and str(weight).lower() in ("0", "0.0", "false"),
    )


def _text_and_reasoning(row: Row, content: Any) -> tuple[str, str]:
    """Content is text, or a list of parts."""
    if not isinstance(content, list | dict):
        return "" if content is None else as_written(str(content)), ""
    texts: list[str] = []
    thoughts: list[str] = []
    for written in content if isinstance(content, list) else [content]:
        part = written if isinstance(written, dict) else {"text": written}
        kind, text = part.get("type") or "text", _first(part, ("text", "value", "thinking"))
        if not isinstance(text, str) or kind not in ("text", "input_text", "output_text", "thinking", "reasoning"):
            what = ", ".join(map(str, part)) if kind == "text" else str(kind)
            raise row.refuse(f"a message has a part that is not text: {shown(what)}. Remove it, or the row.")
        (thoughts if kind in ("thinking", "reasoning") or part.get("thought") else texts).append(text)
    return as_written("".join(texts)), "".join(thoughts)


def _tool_calls(row: Row, written: Any) -> tuple[ToolCall, ...]:
    calls = parsed(written) if isinstance(written, str) else written
    tool_calls = []
    for call in calls if isinstance(calls, list) else [calls]:
        function = (call.get("function") or call) if isinstance(call, dict) else None
        if not (isinstance(function, dict) and function.get("name")):
            advice = 'Write it as {"name": "book", "arguments": {"desk": 4}}.'
            raise row.refuse(f"the tool call {shown(str(written))} is not JSON with a name. {advice}")
        arguments = _first(function, ("arguments", "parameters", "args")) or {}
        text = as_written(arguments) if isinstance(arguments, str) else _json(arguments)
        tool_calls.append(ToolCall(str(function["name"]), text, str(call.get("id") or "")))
    return tuple(tool_calls)
