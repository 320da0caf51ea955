"""How much memory an explanation takes, worked out before any weights load."""

from dataclasses import dataclass

from biasdiff.backend.gradients import LONGEST_PASS, adapter_bytes, working_bytes


@dataclass(frozen=True)
class Needs:
    """In bytes, beside the model's weights. On a CPU both come out of main memory."""

    device: float
    main: float


def needs(parameters: int, vocabulary: int, dtype: str, adapter: int | None) -> Needs:
    """`adapter` counts the parameters of the adapter that is traced, and is None where the whole model is.

    The gradient lies beside the weights, and both ends of the change lie in main memory.
    """
    working = working_bytes(parameters, vocabulary, dtype, LONGEST_PASS)
    if adapter is None:
        return Needs(4.0 * parameters + working, 8.0 * parameters)
    return Needs(adapter_bytes(adapter) + working, 8.0 * adapter)
