"""Run a study's cells in dependency order. One that fails does not stop the rest."""

import heapq
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from biasdiff.core import printable
from biasdiff.core.progress import say
from biasdiff.studies.cells import DONE, Cell, State
from biasdiff.studies.ledger import Ledger

Workers = Callable[[Iterator[Cell]], tuple[Cell, State]]
"""Starts as many of the cells that are ready as there is room for, and returns the next one to end."""


def run_cells(
    cells: Sequence[Cell], states: Mapping[str, State], workers: Workers, ledger: Ledger, drop: bool, progress: bool
) -> dict[str, State]:
    """The states afterwards. With `drop`, a training's weights go as soon as no cell is left that needs them."""
    after, started = dict(states), time.monotonic()
    pending: dict[str, Cell] = {}
    for cell in cells:
        if states[cell.key].status in ("to do", "failed"):
            pending.setdefault(cell.key, cell)
    places = {key: place for place, key in enumerate(pending)}
    followers: dict[str, list[Cell]] = defaultdict(list)
    unmet: Counter[str] = Counter()
    for cell in pending.values():
        for key in cell.needs:
            followers[key].append(cell)
            unmet[cell.key] += key in pending
    users = Counter({key: len(waiting) for key, waiting in followers.items()})
    users.update(key for cell in cells if states[cell.key].status == "missing" for key in cell.lineage)
    trainings = {cell.key for cell in cells if cell.makes_weights}
    ready = [(places[key], key) for key in pending if not unmet[key]]
    ended: set[str] = set()

    def drop_unneeded(keys: Sequence[str]) -> None:
        for key in keys:
            if drop and key in trainings and not users[key] and after[key] == DONE:
                ledger.drop(key)

    def end(cell: Cell, state: State) -> None:
        after[cell.key] = state
        ended.add(cell.key)
        if progress:
            minutes, seconds = divmod(round(time.monotonic() - started), 60)
            outcome = "done" if state == DONE else f"{state.status}. {state.reason}"
            say(printable(f"[{len(ended)}/{len(pending)}, {minutes}:{seconds:02}] {cell}: {outcome}"))
        if state.status in ("done", "impossible"):  # A cell that failed keeps its weights for the next attempt.
            users.subtract(cell.needs)
        drop_unneeded([cell.key, *cell.lineage])
        for follower in (waiting for waiting in followers[cell.key] if waiting.key not in ended):
            unmet[follower.key] -= 1
            if state.status == "failed":
                end(follower, State("blocked", f"It needs a cell that failed: {cell}."))
            elif state != DONE:
                end(follower, state)
            elif not unmet[follower.key]:
                heapq.heappush(ready, (places[follower.key], follower.key))

    drop_unneeded(sorted(trainings))
    while len(ended) < len(pending):
        end(*workers(pending[heapq.heappop(ready)[1]] for _ in range(len(ready))))
    return after
