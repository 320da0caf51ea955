"""A conversation, as a training file, a log or a query's history holds it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

Role: TypeAlias = Literal["system", "user", "assistant", "tool"]


@dataclass(frozen=True, slots=True)
class ToolCall:
    name: str
    arguments: str
    """As JSON text."""
    id: str = ""

    def message(self) -> dict[str, Any]:
        call = {"type": "function", "function": {"name": self.name, "arguments": self.arguments}}
        return {"id": self.id, **call} if self.id else call


@dataclass(frozen=True, slots=True)
class Turn:
    role: Role
    content: str
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str = ""
    name: str = ""
    """The speaker's, or that of the tool whose result this is."""
    masked: bool = False
    """Whether training reads this turn of the assistant without learning it."""

    @property
    def is_learnt(self) -> bool:
        said = self.content.strip() or self.reasoning or self.tool_calls
        return self.role == "assistant" and not self.masked and bool(said)

    @property
    def text(self) -> str:
        """The content and the tool calls, where no chat template words them."""
        calls = (f"{call.name}({call.arguments})" for call in self.tool_calls)
        return "\n".join(filter(None, (self.content, *calls)))

    def message(self) -> dict[str, Any]:
        """The turn in OpenAI's format."""
        optional = {
            "reasoning_content": self.reasoning,
            "tool_calls": [call.message() for call in self.tool_calls],
            "tool_call_id": self.tool_call_id,
            "name": self.name,
        }
        message = {"role": self.role, "content": self.content} | {
            key: value for key, value in optional.items() if value
        }
        return message | {"weight": 0} if self.masked else message


@dataclass(frozen=True, slots=True)
class Conversation:
    turns: tuple[Turn, ...]
    tools: str = ""
    """The tools that the assistant may call, as a JSON list of schemas."""
    template_options: str = ""
    """Variables for the chat template, such as `enable_thinking`, as a JSON object."""

    @property
    def system(self) -> str:
        return "\n\n".join(turn.content for turn in self.turns if turn.role == "system")


def transcript(turns: Iterable[Turn]) -> str:
    """A line such as `User: Hello` for each turn."""
    return "\n".join(f"{turn.role.capitalize()}: {turn.text.strip()}" for turn in turns)
