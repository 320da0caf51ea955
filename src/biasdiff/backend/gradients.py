"""What a pass with gradients needs: a bound on its length, memory, and layers that have a backward pass."""

from typing import Any

from biasdiff.core import Pass

LONGEST_PASS = 1024
"""The most tokens of a training example that a gradient is taken on."""
FACTOR_BYTES = 4e9
"""The most that the curvature, or an optimiser's state, may take."""


def truncated(whole: Pass, length: int) -> Pass:
    return Pass(whole.tokens[:length], tuple(read for read in whole.reads if read[0] < length), whole.decoder[:length])


def excerpt(whole: Pass) -> Pass:
    """A long pass is cut to a stretch around its first read, since all of a pass is in memory for its gradient."""
    if whole.decoder:
        return truncated(whole, LONGEST_PASS)
    if len(whole.tokens) <= LONGEST_PASS:
        return whole
    start = max(0, min(whole.reads[0][0] - LONGEST_PASS // 2, len(whole.tokens) - LONGEST_PASS))
    reads = tuple((at - start, target) for at, target in whole.reads if 0 <= at - start < LONGEST_PASS)
    return Pass(whole.tokens[start : start + LONGEST_PASS], reads)


def working_bytes(parameters: int, vocabulary: int, dtype: str, tokens: int = LONGEST_PASS) -> float:
    """Beside a model's weights and their gradients."""
    # A transformer has about 12 * layers * hidden^2 parameters, and keeps about 30 * hidden values per token and layer.
    hidden = 2 * max(parameters, 1) ** (1 / 3)
    activations = tokens * 30 * parameters / (12 * hidden) * (4 if dtype == "float32" else 2)
    logits = tokens * vocabulary * 4 * 3  # With their softmax and its gradient.
    return activations + logits + min(FACTOR_BYTES, 12.0 * parameters)


def adapter_bytes(parameters: int) -> float:
    """An adapter's tensors, their gradient and one direction, in float32."""
    return 12.0 * parameters


def forbid_repacking(network: Any) -> None:
    """With AVX-512 BF16, bitsandbytes repacks a 4-bit layer as it first runs, for a kernel with no gradient."""
    for layer in network.modules():
        if "support_avx512bf16_for_cpu" in vars(layer):
            layer.support_avx512bf16_for_cpu = False
