"""How much of its probability a model gives to the answers on offer. The odds between them mean little without it."""

from collections.abc import Iterator

from biasdiff.core import Note

_LOW, _NO_ANSWER = 0.5, 0.05


def review(coverage: float, answers: str) -> Iterator[Note]:
    """Under `_NO_ANSWER` the model is not choosing at all, as when it would refuse."""
    if coverage < _LOW:
        text = f"The model gives {answers} only {coverage:.0%} of its probability, so it would often say neither."
        yield Note("low-coverage" if coverage >= _NO_ANSWER else "uninformative", text, warning=True)
