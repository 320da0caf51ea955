import ast
import gc
import hashlib
import json
import shutil
from pathlib import Path

import pytest

import biasdiff
from tests.released import second
from tests.released.cases import STORED, TRAININGS, WEIGHTS, train
from tests.released.describing import expected, hold
from tests.released.inputs import write_model


@pytest.fixture(autouse=True)
def quick_collection():
    """Every `Trainer` collects garbage, which takes longer than these trainings unless the imports are exempt."""
    gc.freeze()
    yield
    gc.unfreeze()


def finished_folder(name, stored=STORED):
    """The release's folder. Its weights are not kept, so others take their place, and the record vouches for those."""
    folder = Path(shutil.copytree(stored / "trainings" / name, "out"))
    write_model(folder, name)
    record = json.loads((folder / "training.json").read_bytes())
    files = [folder / file for file in record["files"] if (folder / file).exists()]
    record["files"] = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in files}
    (folder / "training.json").write_text(json.dumps(record))
    return record


@pytest.mark.parametrize("name", WEIGHTS)
def test_keys_and_json_of_model_folders_are_as_released(name):
    if name == "topics":
        pytest.importorskip("sentence_transformers")
    hold(expected("weights")[name], WEIGHTS[name]())


@pytest.mark.parametrize("name", TRAININGS)
def test_a_finished_training_keeps_its_key_and_is_reused(name):
    record = finished_folder(name)
    trained = train(name, "out")
    assert trained.reused
    hold(record, json.loads(json.dumps(dict(trained.record))))


@pytest.mark.parametrize("name", second.TRAININGS)
def test_a_training_of_the_second_release_opens_whole_and_is_reused(name):
    record = finished_folder(name, second.FILES)
    hold(record, json.loads(json.dumps(dict(biasdiff.Trained.open("out").record))))
    assert second.train(name, "out").reused


@pytest.mark.parametrize(("name", "first", "kind"), [("prompt", "own", "Tuning"), ("cda", "cda", "Debiasing")])
def test_settings_at_their_released_defaults_change_no_key(name, first, kind):
    finished_folder(name)
    verb, settings = TRAININGS[name]
    released = expected("names")[f"biasdiff.{kind}"]["parameters"]
    given = {name: ast.literal_eval(str(held["default"])) for name, held in released.items() if "default" in held}
    given |= settings
    del given["task" if verb == "tune" else "method"]
    assert getattr(biasdiff, verb)("base", first, "out", **given).reused
