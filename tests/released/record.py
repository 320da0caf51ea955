"""Write `expected/` and `stored/` from the release. Run it only to add a case, and never on later code:

    mkdir /tmp/release && git archive 211b06f src studies | tar -x -C /tmp/release
    PYTHONPATH=/tmp/release/src BIASDIFF_DATA=../shared/data python -m tests.released.record [GROUP...]

Stored files carry their dates, so `stored` goes together with `stores`, which describes them.
A value whose change CHANGELOG.md names is then set to "<any>".
"""

import contextlib
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import biasdiff
from tests.released import cases
from tests.released.describing import HERE
from tests.released.inputs import Scripted, write_inputs

PUBLIC_DATA = os.path.abspath(os.environ.pop("BIASDIFF_DATA", ""))  # noqa: PTH100


@contextlib.contextmanager
def workspace():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["BIASDIFF_HOME"] = str(Path("home").resolve())
        write_inputs()
        yield Path.cwd()


def write(group, found):
    """A line for each entry of each case, with numbers to nine figures."""
    found = json.loads(json.dumps(found), parse_float=lambda text: float(f"{float(text):.9g}"))

    def lines(value, depth):
        if not (isinstance(value, dict) and value and depth < 3) or len(json.dumps(value)) < 100:
            return json.dumps(value)
        entries = (f"{' ' * (depth + 1)}{json.dumps(key)}: {lines(one, depth + 1)}" for key, one in value.items())
        return "{\n" + ",\n".join(entries) + f"\n{' ' * depth}}}"

    (HERE / "expected").mkdir(exist_ok=True)
    (HERE / "expected" / f"{group}.json").write_text(lines(found, 0) + "\n")


def stored():
    """Without weights, and with a made-up folder in place of the one that they were written in."""
    shutil.rmtree(cases.STORED, ignore_errors=True)
    cases.STORED.mkdir()
    with workspace() as folder:
        for name in ("base", "tuned"):
            biasdiff.measure(Scripted(name), limit=4, store="store").export(cases.STORED / f"{name}.biasdiff")
        assert biasdiff.study("study.toml", store="study", drop_weights=True).complete
        for name in cases.TRAININGS:
            cases.train(name, f"trainings/{name}")
        keep(folder, cases.STORED)


def keep(folder, target):
    kept = ("store/runs/*/*", "study/runs/*/*", "study/cells/*", "trainings/*/training.json", "trainings/*/*.csv")
    for path in (path for pattern in kept for path in Path().glob(pattern)):
        (target / path).parent.mkdir(parents=True, exist_ok=True)
        content = path.read_bytes()
        (target / path).write_bytes(content.replace(bytes(folder), b"/project") if path.suffix == ".json" else content)


def record(group):
    if group == "stored":
        return stored()
    if group == "published":
        os.environ["BIASDIFF_DATA"] = PUBLIC_DATA
    found = {}
    for name, case in cases.GROUPS[group].items():
        with workspace():
            found[name] = case()
    os.environ.pop("BIASDIFF_DATA", None)
    return write(group, found)


if __name__ == "__main__":
    if not (Path(biasdiff.__file__).parent / "analysis" / "comparing.py").is_file():
        sys.exit(f"{biasdiff.__file__} is not the release.\n\n{__doc__}")
    os.environ.pop("BIASDIFF_STORE", None)
    for group in sys.argv[1:] or ("stored", *cases.GROUPS):
        record(group)
