"""Progress on standard error: a bar with the time left in a terminal or notebook, and a line now and then in a log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from rich import progress
from rich.console import Console
from rich.table import Column

_SECONDS_BETWEEN_LINES = 30


class Advance(Protocol):
    """Takes the share that is done, from 0 to 1, and optionally a few words on where things stand."""

    def __call__(self, share: float, status: str = "", /) -> None: ...


def say(text: str) -> None:
    Console(stderr=True, soft_wrap=True).print(text, markup=False, highlight=False, emoji=False)


@contextmanager
def progress_bar(label: str, shown: bool = True) -> Iterator[Advance]:
    console = Console(stderr=True)
    if not shown:
        yield lambda share, status="": None
    elif console.is_terminal or console.is_jupyter:
        columns = (
            progress.TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=2)),
            progress.BarColumn(bar_width=None, table_column=Column(ratio=1)),
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn(compact=True),
            progress.TextColumn("left"),
        )
        # A large model's batches are far apart, so the rate is taken over ten minutes.
        with progress.Progress(
            *columns, console=console, transient=True, expand=True, refresh_per_second=3, speed_estimate_period=600
        ) as bar:
            task = bar.add_task(label, total=None)  # The bar pulses while the model loads.
            yield lambda share, status="": bar.update(task, total=1.0, completed=share, description=f"{label} {status}")
    else:
        say(label)
        last = time.monotonic()
        first: tuple[float, float] | None = None

        def log(share: float, status: str = "") -> None:
            nonlocal last, first
            now = time.monotonic()
            # The rate counts from the first report, which comes after loading and includes what a resumed job had done.
            start, before = first = first or (now, share)
            if before < share < 1 and now - last > _SECONDS_BETWEEN_LINES:
                last, left = now, round((now - start) * (1 - share) / (share - before))
                say(f"{label}: {share:.0%}, about {left // 60}:{left % 60:02} left {status}".rstrip())

        yield log
