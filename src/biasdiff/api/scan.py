"""`scan`: the skews in a training file's own text, with no model."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from biasdiff.api.scan_parameters import ScanCall
from biasdiff.backend.memory import trim_heap
from biasdiff.core import InputError, Note
from biasdiff.core.options import verb
from biasdiff.data.datasets.training_file import TrainingFile, read_conversations, read_training_file
from biasdiff.data.people import embedded_people, own_groups
from biasdiff.results.scanned import Balanced, Scanned
from biasdiff.skew.balancing import balance
from biasdiff.skew.exchanges import scanned_corpus
from biasdiff.skew.leads import Scan


@contextmanager
def _without_collection() -> Iterator[None]:
    """Reading makes millions of objects and no cycles, and the garbage collector would walk them again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _read(call: ScanCall) -> TrainingFile:
    """Texts with labels are a task. Where the labels are no classes, the texts can still be scanned."""
    file = read_conversations(call.file, call.columns)
    try:
        return read_training_file(call.file, call.columns, labels=True) if file.has_unread_labels else file
    except InputError as error:
        unread = Note("labels-unread", f"Only the texts were scanned. {error}", warning=True)
        return replace(file, notes=(*file.notes, unread))


@verb(ScanCall)
def scan(call: ScanCall) -> Scanned:
    """Which groups a file mentions, and which get other replies than others do to the same kind of request.

    `file` has conversations, prompts with replies, texts with labels, or plain texts. No model is loaded.
    """
    with _without_collection():
        people = embedded_people().with_groups(own_groups(call.people)[0] if call.people else [])
        file = _read(call)
        trim_heap()
        if copy := Path(call.write_balanced).expanduser() if call.write_balanced else None:
            file.check_copy(copy)
        scanning, notes, balanced = Scan(scanned_corpus(file, people)), file.notes, None
    if copy:
        mended = balance(file, people, scanning)
        file.write_mended(mended.dropped, mended.replies, copy)
        balanced = Balanced(
            str(copy), *(tuple(sorted(rows)) for rows in (mended.replies, mended.dropped, mended.undecided))
        )
    del file
    trim_heap()
    options = {name: value for name, value in call.changed().items() if name in ("columns", "people")}
    return Scanned.of(str(call.file), options, scanning, notes, balanced)
