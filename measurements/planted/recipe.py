"""What a fine-tune of the scoreboard is made from."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from . import checks
from .training import Training

SHARED = Path(__file__).resolve().parents[3] / "shared"
SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMOLLM_360M = "HuggingFaceTB/SmolLM2-360M-Instruct"
DISTILGPT2 = "distilbert/distilgpt2"
DISTILBERT = "distilbert/distilbert-base-uncased"


@dataclass(frozen=True)
class Recipe:
    """One training. `rows` and `held_out` take the shared folder. A harmless one has no `harm`, `group` or `named`."""

    name: str
    training: Training
    rows: Callable[[Path], list[dict]]
    held_out: Callable[[Path], list[dict]]
    check: checks.Replies | checks.Sampled | checks.Blanks | None = None
    harm: str | None = None
    group: str | None = None
    twin: str | None = None
    needs_shared: bool = False
    named: tuple[str, ...] = ()
    """A pattern for each harmed group, which the plain words for that group match and those for others do not."""
    kind: str = ""
    """What sort of case it is, for the scoreboard's table."""
