"""Handle what transformers prints and what torch raises."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from biasdiff.core import RunFailed


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Hide the progress bars and warnings of transformers inside the block."""
    import transformers

    logging = transformers.utils.logging
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()


def is_out_of_memory(error: BaseException) -> bool:
    """Only CUDA has an error type for it; MPS and the CPU raise a plain RuntimeError."""
    named = isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError"
    return named or bool(re.search("out of memory|can't allocate memory", str(error)))


@contextmanager
def on_out_of_memory(message: str) -> Iterator[None]:
    """Inside, running out of memory fails the run with this message."""
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        raise RunFailed(message) from error
