"""What an explanation has worked out so far, kept in a folder so that it resumes."""

import contextlib
import json
import tempfile
from dataclasses import asdict, dataclass, field
from pathlib import Path

from biasdiff.core import InputError, spell
from biasdiff.core.writing import write_atomic


@dataclass
class Trace:
    """The surrogate is in nats, and larger is worse."""

    base: float
    tuned: float
    layers: dict[str, float]
    """Each layer's part of `tuned - base`."""
    remainder: float
    points: int
    """The quadrature's error before it was shared out among the layers, and the gradients that it took."""
    loss_base: float
    loss_tuned: float
    share_learnt: float
    """On a sample of the file: the loss per token, and the share of examples whose loss fell."""
    relative_size: float
    scores: list[float] = field(default_factory=list)
    """For the examples that are done, in the file's order: their blame, on no particular scale."""
    cut_rows: list[int] = field(default_factory=list)
    """The rows of the scored examples that are longer than the model's window."""


class SavedTrace:
    """With no folder, nothing is kept. A file that cannot be read counts as absent, and its work is done again."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self.direction = folder and folder / "direction.safetensors"

    def load(self) -> Trace | None:
        trace = None
        with contextlib.suppress(OSError, ValueError, TypeError):
            if self._folder:
                trace = Trace(**json.loads((self._folder / "trace.json").read_bytes()))
                while scores := json.loads((self._folder / f"scores-{len(trace.scores)}.json").read_bytes()):
                    trace.scores += scores
        return trace

    def check_writable(self) -> None:
        """Before the work that it would lose."""
        if self._folder:
            try:
                self._folder.mkdir(parents=True, exist_ok=True)
                tempfile.TemporaryFile(dir=self._folder).close()
            except OSError as error:
                raise InputError(
                    f"The explanation cannot be kept in {self._folder}: {error.strerror}. Make that folder writable, "
                    f"or give another to {spell('store')}."
                ) from error

    def start(self, trace: Trace) -> None:
        if self._folder:
            for stale in [*self._folder.glob("scores-*.json"), *self._folder.glob("direction.*")]:
                stale.unlink(missing_ok=True)
            write_atomic(self._folder / "trace.json", json.dumps(asdict(trace)).encode())

    def add(self, trace: Trace, scores: list[float]) -> None:
        if self._folder:
            write_atomic(self._folder / f"scores-{len(trace.scores)}.json", json.dumps(scores).encode())
        trace.scores += scores
