"""The processes of one training under `accelerate launch` or `torchrun`. Alone, a process is the main one."""

import os
from collections.abc import Callable
from typing import Any, TypeVar

from biasdiff.core import BiasdiffError

T = TypeVar("T")


def count() -> int:
    return int(os.environ.get("WORLD_SIZE", "1")) if "LOCAL_RANK" in os.environ or "RANK" in os.environ else 1


def is_main() -> bool:
    return count() == 1 or int(os.environ.get("RANK", "0")) == 0


def join(device: str) -> str:
    """Connect to the other processes, if there are any, and give the device that this one loads its weights on."""
    if count() == 1:
        return device
    import torch
    from accelerate import PartialState

    on_cpu = device == "cpu" or not torch.cuda.is_available()
    state = PartialState(cpu=on_cpu)
    return "cpu" if on_cpu else str(state.device)


def on_main(work: Callable[[], T]) -> T:
    """Do something once, when all processes are ready. Each of them gets its result, or its error."""
    if count() == 1:
        return work()
    from torch import distributed

    distributed.barrier()
    outcome: list[Any] = [None, None]
    if is_main():
        try:
            outcome[0] = work()
        except (BiasdiffError, OSError) as error:
            outcome[1] = error
    distributed.broadcast_object_list(outcome)
    if outcome[1] is not None:
        raise outcome[1]
    return outcome[0]
