"""A training's folder: who may write there, and the record of how its model was made.

training.json     the record; its `status` is `unfinished`, `stopped` or `finished`
config.json ...   the model and its tokenizer, or an adapter
checkpoint-N/     the same after N steps
.unfinished/      what a resume needs; gone at the end
.replacement/     a folder like this one, for a training that is to overwrite the model here; gone at the end
"""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from biasdiff.core import InputError, RunFailed, spell
from biasdiff.core.outputs import check_unread
from biasdiff.interventions.training import processes
from biasdiff.interventions.training.record import FORMAT, TrainingRecord

RECORD = "training.json"
PREDICTIONS = "predictions.csv"
WORK = ".unfinished"

# safetensors and torch raise errors of their own for a full disk, with no number to go by.
_NO_SPACE = re.compile(r"No space left|quota exceeded|not enough space|inline_container.*(unexpected pos|write failed)")
_README = "README.md"
_REPLACEMENT = ".replacement"
_LOCK = ".training.lock"
_BESIDE_MODEL = (RECORD, PREDICTIONS, WORK, _REPLACEMENT)
_IGNORED = (_LOCK, _REPLACEMENT, ".DS_Store", "Thumbs.db", f".{RECORD}.tmp")
_WEIGHT_FILES = ("model*.safetensors*", "pytorch_model*.bin*", "adapter_model.*")
# What a loader would take for part of a model. Left behind, an old file of these would mix with the new ones.
_MODEL_FILES = (
    *_WEIGHT_FILES,
    *("config.json", "generation_config.json"),
    *("adapter_config.json", "tokenizer.json", "tokenizer.model", "tokenizer_config.json"),
    *("special_tokens_map.json", "added_tokens.json", "vocab.json", "vocab.txt", "merges.txt", "spiece.model"),
    *("sentencepiece.bpe.model", "chat_template.jinja", "trainer_state.json", "training_args.bin"),
)


def read_record(folder: Path) -> dict[str, Any] | None:
    """The record's JSON, in a training's folder or in one of its checkpoints, if there is one of ours."""
    try:
        record = json.loads((folder / RECORD).read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return None
    if not isinstance(record, dict) or not {"format", "key", "status", "recipe"} <= record.keys():
        return None
    if record["format"] > FORMAT:
        raise InputError(f"{folder} was written by a newer biasdiff (format {record['format']}). Upgrade to read it.")
    return record


def _record_in(folder: Path) -> TrainingRecord | None:
    return TrainingRecord.model_validate(stored) if (stored := read_record(folder)) else None


def write_record(folder: Path, record: TrainingRecord) -> None:
    draft = folder / f".{RECORD}.tmp"
    draft.write_text(json.dumps(record.to_dict(), indent=2) + "\n", encoding="utf-8")
    draft.replace(folder / RECORD)


def checkpoints(folder: Path) -> list[Path]:
    """The folder's checkpoints, earliest first."""
    numbered = (path for path in folder.glob("checkpoint-*") if re.fullmatch(r"checkpoint-\d+", path.name))
    return sorted((path for path in numbered if path.is_dir()), key=step_of)


def step_of(checkpoint: Path) -> int:
    return int(checkpoint.name.rpartition("-")[2])


def remove(paths: Iterable[Path]) -> None:
    for path in list(paths):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def publish(files: Iterable[Path], target: Path, draft: Path) -> None:
    """Make the folder `target` appear whole. Its files share their disk space with the originals where they can."""
    remove([draft])
    draft.mkdir(parents=True)
    for file in files:
        try:
            os.link(file, draft / file.name)
        except OSError:
            shutil.copyfile(file, draft / file.name)
    remove([target])
    target.parent.mkdir(exist_ok=True)
    draft.rename(target)


def workplace(folder: Path, overwrite: bool) -> Path:
    """Where a training for `folder` keeps its files until it ends: aside, if an old model must last till then."""
    if not overwrite or not folder.is_dir():
        return folder
    has_model = model_files(folder) or (checkpoints(folder) and not read_record(folder))
    return folder / _REPLACEMENT if has_model or (folder / _REPLACEMENT).is_dir() else folder


def finish(folder: Path, record: TrainingRecord, model: Path, trained_in: Path) -> TrainingRecord:
    """Put the files of `model` in place, then the record that vouches for them.

    An old model goes only once they are all copied. While names are changed, the record says `unfinished`.
    """
    old, draft = _model_of(folder), trained_in / WORK / "final"
    # PEFT writes a README.md of its own, which is not worth the user's.
    own_readme = (folder / _README).exists() and folder / _README not in old
    passed_over = {RECORD, "trainer_state.json", *([_README] if own_readme else [])}
    remove([draft])
    draft.mkdir(parents=True)
    new = [shutil.copyfile(file, draft / file.name) for file in sorted(model.iterdir()) if file.name not in passed_over]
    record = record.updated(files={file.name: _sha256(file) for file in new})
    if trained_in != folder:
        old += [*checkpoints(folder), folder / PREDICTIONS, folder / WORK]
        new += [*checkpoints(trained_in), *trained_in.glob(PREDICTIONS), trained_in / WORK]
    write_record(folder, record.updated(status="unfinished"))
    remove(old)
    for path in new:
        path.replace(folder / path.name)
    write_record(folder, record)
    remove([folder / _REPLACEMENT, *([folder / WORK] if record.status == "finished" else [])])
    return record


@contextmanager
def reserve(folder: Path) -> Iterator[None]:
    """Keep other trainings out of the folder. One that ends with nothing to resume from leaves no trace."""
    existed = folder.exists()
    lock = FileLock(folder / _LOCK, timeout=0)

    def take() -> None:
        if existed and not folder.is_dir():
            raise InputError(f"{folder} is a file. Give a new or empty folder for the model.")
        try:
            folder.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            raise InputError(f"Another training is writing to {folder}. Wait for it, or choose another.") from None
        except OSError as error:
            raise InputError(f"Cannot write to {folder}: {error.strerror}. Choose another folder.") from error

    processes.on_main(take)
    try:
        yield
    except Exception as error:
        if _NO_SPACE.search(str(error)) and not isinstance(error, InputError):
            raise RunFailed(f"No disk space is left for {folder}. Free some, and ask again to resume.") from error
        if not isinstance(error, OSError):
            raise
        raise RunFailed(
            f"The training in {folder} failed: {error}. Put that right, and ask again to resume."
        ) from error
    finally:
        if lock.is_locked:
            if (folder / _REPLACEMENT).is_dir() and _never_saved(folder / _REPLACEMENT):
                remove([folder / _REPLACEMENT])
            if _never_saved(folder):
                remove([folder / RECORD, folder / WORK])
            lock.release()
            with suppress(OSError):
                (folder / _LOCK).unlink(missing_ok=True)
                if not existed:
                    folder.rmdir()


def finished(folder: Path, wanted: TrainingRecord, overwrite: bool) -> TrainingRecord | None:
    """The record, if the folder holds this very training finished. One that holds anything else is refused."""
    stored = _record_in(folder)
    check_unread([*_model_of(folder), *checkpoints(folder), *(folder / name for name in _BESIDE_MODEL)], folder)
    if _never_saved(folder) or not _contents(folder):
        return None
    if name := _foreign_file(folder, stored):
        raise InputError(
            f"{folder} holds a {name} that is not part of a model, and a training would replace it. "
            "Move it, or choose another folder."
        )
    if overwrite:
        return None
    advice = f"Choose another folder, or pass {spell('overwrite', True)} to replace the model in it."
    if stored is None or stored.status == "checkpoint":
        if not _has_weights(folder) and not checkpoints(folder):
            advice = f"Choose another folder, or pass {spell('overwrite', True)} to save the model beside its files."
        raise InputError(f"{folder} is not empty: it holds {_contents(folder)[0]}. {advice}")
    if stored.key != wanted.key:
        changes = "; ".join(_differences(stored.recipe, wanted.recipe))
        raise InputError(f"{folder} holds another training ({changes}). {advice}")
    for name, sha256 in stored.files.items():
        if not (folder / name).is_file() or _sha256(folder / name) != sha256:
            raise InputError(f"{folder / name} was changed or removed after the training. {advice}")
    return stored if stored.status == "finished" else None


def begin(folder: Path, record: TrainingRecord) -> None:
    """Mark a workplace as this training's. What another left there goes; what this one left is resumed."""
    folder.mkdir(exist_ok=True)
    stored = _record_in(folder)
    if stored is None or stored.key != record.key:
        remove([folder / WORK, *checkpoints(folder), *([folder / PREDICTIONS] if stored else [])])
        write_record(folder, record)


def _model_of(folder: Path) -> list[Path]:
    """The files of the model in it. A README.md is among them only as a training left it."""
    recorded = dict(stored.files) if (stored := _record_in(folder)) else {}
    if (folder / _README).is_file() and _sha256(folder / _README) != recorded.get(_README):
        recorded.pop(_README, None)
    return [*(path for path in folder.iterdir() if path.name in recorded), *model_files(folder)]


def model_files(folder: Path) -> list[Path]:
    return [path for path in folder.iterdir() if path.is_file() and any(map(path.match, _MODEL_FILES))]


def _contents(folder: Path) -> list[str]:
    return sorted(path.name for path in folder.iterdir() if path.name not in _IGNORED)


def _has_weights(folder: Path) -> bool:
    return any(fnmatch(name, pattern) for name in _contents(folder) for pattern in _WEIGHT_FILES)


def _foreign_file(folder: Path, stored: TrainingRecord | None) -> str | None:
    """A file of the user's own that has the name of one of ours."""
    names = _contents(folder)
    at_risk = [] if stored and stored.recipe.get("verb") == "tune" else [PREDICTIONS]
    if stored is None:
        at_risk += [RECORD] if _has_weights(folder) else [RECORD, *_MODEL_FILES]
    return next((name for name in names if any(fnmatch(name, pattern) for pattern in at_risk)), None)


def _never_saved(folder: Path) -> bool:
    """Whether it holds only the record of a training that never saved anything."""
    if not set(_contents(folder)) <= {RECORD, WORK} or any(path.is_file() for path in (folder / WORK).rglob("*")):
        return False
    stored = _record_in(folder)
    return stored is not None and stored.status == "unfinished"


def _differences(stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> Iterator[str]:
    if stored.get("verb") != wanted["verb"]:
        yield f"made by {stored.get('verb')}"
        return
    for name in wanted["settings"] | stored["settings"]:
        if (old := stored["settings"].get(name)) != (value := wanted["settings"].get(name)):
            yield f"{name} was {json.dumps(old)}, and is now {json.dumps(value)}"
    parts = {"base": "another base model", "data": "other data", "splits": "other splits", "version": "an older method"}
    for name, words in parts.items():
        if stored.get(name) != wanted.get(name):
            yield words


def _sha256(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
