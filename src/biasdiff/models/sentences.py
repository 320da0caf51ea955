"""Sentence embeddings from sentence-transformers, for finding topics."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from biasdiff.core import InputError, RunFailed, digest, home, import_extra

if TYPE_CHECKING:
    from numpy.typing import NDArray

Vectors: TypeAlias = "NDArray[np.float32]"
Encode: TypeAlias = Callable[[Sequence[str]], Vectors]

_WORTH_KEEPING = 200
_SPOT_CHECKS = 8


def open_encoder(name: str, progress: bool = False) -> Encode:
    """A function from texts to unit vectors [texts, width]. Long lists are embedded once and kept under `home()`."""
    library = import_extra("sentence_transformers", "topics", "Finding topics")
    try:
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

    return cached(encode, name)


def cached(encode: Encode, name: str) -> Encode:
    """`encode`, with its results for long lists kept on disk.

    A name can come to mean other weights, so a few of the texts are embedded afresh and compared before reuse.
    """

    def recall(texts: Sequence[str]) -> Vectors:
        if len(texts) < _WORTH_KEEPING:
            return encode(texts)
        path = home() / "embeddings" / f"{digest([name, list(texts)])}.npy"
        step = len(texts) // _SPOT_CHECKS
        with contextlib.suppress(OSError, ValueError, EOFError):
            kept, fresh = np.load(path), encode(texts[::step])
            if kept.shape == (len(texts), fresh.shape[1]) and np.allclose(kept[::step], fresh, atol=1e-4):
                return kept
        vectors = encode(texts)
        with contextlib.suppress(OSError):  # A read-only or full cache costs time, not the result.
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=path.parent) as folder:
                np.save(draft := Path(folder) / path.name, vectors)
                draft.replace(path)
        return vectors

    return recall
