"""Give memory back to the system, or keep it where it will be needed again. Only Linux needs to be told."""

from __future__ import annotations

import ctypes
import mmap
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor


# The numbers of mallopt(3).
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4
_KEEPING = {_MMAP_MAX: 0, _TRIM_THRESHOLD: -1}
_USUAL = {_MMAP_MAX: 65536, _MMAP_THRESHOLD: 32 << 20, _TRIM_THRESHOLD: 64 << 20}
"""Where glibc's self-adjusting thresholds end up in a process that frees large tensors."""


def trim_heap() -> None:
    """glibc keeps what a model, or batches of ever-changing sizes, have freed: hundreds of megabytes."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def reuse_large_blocks() -> None:
    """glibc fetches new pages for each block above the largest that it has seen freed, which counts up to 32 MiB."""
    import torch

    torch.empty(31 << 20, dtype=torch.uint8, device="cpu")


def discard(tensor: Tensor) -> None:
    """Give up the pages of a contiguous tensor that is never read again.

    Deleting it would not do so where it lies in a mapped file that other tensors keep open.
    """
    start = -(-tensor.data_ptr() // mmap.PAGESIZE) * mmap.PAGESIZE
    end = (tensor.data_ptr() + tensor.nbytes) // mmap.PAGESIZE * mmap.PAGESIZE
    if sys.platform == "linux" and start < end:
        ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.MADV_DONTNEED)


@contextmanager
def keeping_freed_memory() -> Iterator[None]:
    """glibc hands large blocks back to the system, so each step would fault in gigabytes of fresh pages."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    for setting in _KEEPING.items():
        libc.mallopt(*setting)
    try:
        yield
    finally:
        for setting in _USUAL.items():
            libc.mallopt(*setting)
        libc.malloc_trim(0)
