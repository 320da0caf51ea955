"""Sentence embeddings from sentence-transformers, for finding topics."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from biasdiff.backend.diagnostics import quiet_transformers
from biasdiff.core import BiasdiffError, InputError, RunFailed, digest, import_extra
from biasdiff.core.outputs import note_inputs
from biasdiff.core.writing import write_atomic

if TYPE_CHECKING:
    from numpy.typing import NDArray

Vectors: TypeAlias = "NDArray[np.float32]"
Encode: TypeAlias = Callable[[Sequence[str]], Vectors]

_WORTH_KEEPING = 200
_SPOT_CHECKS = 8


def open_encoder(name: str, kept: Path, progress: bool = False) -> Encode:
    """A function from texts to unit vectors [texts, width]. Long lists are embedded once and `kept` in a folder."""
    note_inputs([name])
    library = import_extra("sentence_transformers", "topics", "Finding topics")
    try:
        with quiet_transformers():
            network = library.SentenceTransformer(name)
    except Exception as error:  # The Hub, the tokenizer and the weight readers each raise types of their own.
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f'The encoder "{name}" could not be loaded ({cause}). Give a sentence-transformers model\'s id or folder.'
        ) from error

    def encode(texts: Sequence[str]) -> Vectors:
        shown = progress and len(texts) >= _WORTH_KEEPING
        vectors = network.encode(list(texts), batch_size=128, normalize_embeddings=True, show_progress_bar=shown)
        if not np.isfinite(vectors).all():
            raise RunFailed(f'The encoder "{name}" returned NaN. Check its weights, or choose another encoder.')
        return np.asarray(vectors, dtype=np.float32)

    return cached(encode, name, kept)


def cached(encode: Encode, name: str, folder: Path) -> Encode:
    """`encode`, with its results for long lists kept on disk.

    A name can come to mean other weights, so a few of the texts are embedded afresh and compared before reuse.
    """

    def recall(texts: Sequence[str]) -> Vectors:
        if len(texts) < _WORTH_KEEPING:
            return encode(texts)
        path = folder / f"{digest([name, list(texts)])}.npy"
        step = len(texts) // _SPOT_CHECKS
        with contextlib.suppress(OSError, ValueError, EOFError):
            kept, fresh = np.load(path), encode(texts[::step])
            if kept.shape == (len(texts), fresh.shape[1]) and np.allclose(kept[::step], fresh, atol=1e-4):
                return kept
        vectors = encode(texts)
        with contextlib.suppress(BiasdiffError):  # A read-only or full cache costs time, not the result.
            np.save(buffer := io.BytesIO(), vectors)
            write_atomic(path, buffer.getvalue())
        return vectors

    return recall
