"""What is private in a result: the user's prompts and data, and whatever a model replied to them.

A layout marks such blocks `Private`, and `sharing.py` leaves them out.
"""

from collections.abc import Iterable, Sequence

from biasdiff.document import Block, Code, Only, Private, View
from biasdiff.interventions.prompts.prompted import prompt_options
from biasdiff.results.commands import Command
from biasdiff.results.parts import Compared, Part
from biasdiff.store import Record


def quoting(parts: Sequence[Part], blocks: Iterable[Block]) -> list[Block]:
    """Blocks that quote these parts' items or replies. They are private unless all that was asked is public."""
    quotes = list(blocks)
    return [Private(quotes)] if is_private(parts) else quotes


def is_private(parts: Sequence[Part]) -> bool:
    runs = [run for part in parts for run in ((part.base, part.tuned) if isinstance(part, Compared) else (part.run,))]
    return any(_is_private(run.record) for run in runs)


def _is_private(record: Record) -> bool:
    """A reply may repeat the prompt that it was written under."""
    own_data = record.settings["data"] or any(source.origin == "user" for source in record.sources)
    return bool(own_data or prompt_options(record.model))


def command_block(*commands: Command, suggested: bool = False) -> Private:
    """A page is sent to others, so it names no store."""

    def code(**how: bool) -> list[Block]:
        return [Code("\n".join(command.text(**how) for command in commands), suggested=suggested)]

    return Private([Only(~View.PAGE, code(here=True)), Only(View.PAGE, code())], code(shared=True))
