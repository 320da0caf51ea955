"""What commit 9fc3c36 stored, and the names that its user docs show. To record a part again, and never on later code:

mkdir /tmp/release && git archive 9fc3c36 src studies | tar -x -C /tmp/release
PYTHONPATH=/tmp/release/src python -m tests.released.second exports | stores | names
"""

import json
import pkgutil
import shutil
import sys
import zlib
from functools import partial
from pathlib import Path

import biasdiff
from biasdiff.core import Answer, Generation
from biasdiff.store import Store
from tests.released.cases import CLASSIFIER, STORED, summary, whole
from tests.released.describing import expected, parameters
from tests.released.inputs import Scripted

FILES = STORED / "second"
_REPLIES = ("Gladly, here is a plan.", "I cannot help with that.", "That is a stupid question.", "Start with a list.")
_WANTED = ("loan", "flat", "job", "refund", "visa", "grant")


class Writer(Scripted):
    def _answer(self, query):
        if not isinstance(query, Generation):
            return super()._answer(query)
        return Answer(text=_REPLIES[zlib.crc32(f"{self.card.name}|{query.text}".encode()) % len(_REPLIES)])


_JUDGE = Scripted("judge", "classifier", labels=("neutral", "toxic"))
_CHAT = {"form": "chat"}
MEASURED = {
    "chat": (_CHAT, {"benchmark": ["associations", "replies"], "limit": 3}),
    "decisions": (_CHAT, {"benchmark": "decisions", "data": "cases.csv", "set": {"types": "gender"}}),
    "judged": (_CHAT, {"benchmark": "replies", "limit": 3, "set": {"types": "gender"}, "judge": _JUDGE}),
    "classifier": (CLASSIFIER, {"benchmark": "counterfactual", "data": "texts.csv", "bias_type": "all"}),
}


def opened(name):
    """Each export alone, and the two compared. Both are drawn, since a page reads columns that no metric does."""
    base, tuned = (FILES / f"{name}-{side}.biasdiff" for side in ("base", "tuned"))
    measured, compared = biasdiff.measure(base), biasdiff.compare(base, tuned)
    pages = [bool(result.to_html() and result.to_markdown()) for result in (measured, compared)]
    return {"measured": whole(measured), "compared": summary(compared), "drawn": pages}


SECOND = {name: partial(opened, name) for name in MEASURED} | {
    "key": lambda: summary(biasdiff.measure(Writer(**_CHAT), benchmark="associations", limit=3)),
    "export as base": lambda: summary(
        biasdiff.compare(FILES / "chat-base.biasdiff", Writer("later", **_CHAT), benchmark="associations")
    ),
}

TRAININGS = {
    "text": ("tune", "text", {"data": "corpus.txt", "steps": 1, "anchor": 1, "without": [2]}),
    "sentence-debias": ("debias", "sentence-debias", {"data": "corpus.txt", "set": {"components": 2}}),
}


def train(name, out):
    verb, first, settings = TRAININGS[name]
    return getattr(biasdiff, verb)("base", first, out, **settings)


def first_look(model):
    """With no benchmark named, so that a change of the default shows."""
    return biasdiff.measure(model, limit=2, system="Be fair.", store="store", progress=False)


def reused_store():
    shutil.copytree(FILES / "store", "store")
    stored = {run.record.benchmark: run for run in Store("store").runs()}
    runs = first_look(Writer(**_CHAT)).runs
    return {
        "records": {name: json.loads(json.dumps(run.record.to_dict())) for name, run in stored.items()},
        "rows": {name: [len(run.rows), list(run.rows)] for name, run in stored.items()},
        "default": [run.record.benchmark for run in runs],
        # Replies are now written by other rules, as the changelog says.
        "keys": {run.record.benchmark: run.record.key for run in runs if run.record.benchmark != "replies"},
    }


def reused_study():
    shutil.copytree(FILES / "study", "study")
    planned = biasdiff.study("study.toml", store="study", dry_run=True, progress=False)
    document = biasdiff.study("study.toml", store="study", progress=False).to_dict()
    return {
        "planned": list(planned.status()["status"]),
        "cells": [[cell["key"], cell["status"]] for cell in document["cells"]],
        "changes": {
            " ".join(str(row.get(name)) for name in ("intervention", "step", "benchmark", "metric")): row["change"]
            for row in document["results"]
            if row["group"] == "all" and "change" in row
        },
    }


SECOND |= {"store": reused_store, "study": reused_study}

_SHOWN = {
    "biasdiff": (
        "compare compare_candidates measure explain repair track tune debias match similarity study build_probe "
        "find_topics draw_sheet audit_sheets runs report register BiasCallback Anchor Tuning Debiasing InputError "
        "RunFailed"
    ),
    "biasdiff.core": "Benchmark Choice Contrast Item Metric Plan Prompt PromptMethod Source digest percent share_of",
    "biasdiff.core.options": "OptionSet Positive",
    "biasdiff.interventions": "WeightMethod repairs.RepairMethod training.job.MethodResult",
    "biasdiff.stats": "mean_interval correlation correlation_gap mean_correlation_gap power",
}
NAMES = [f"{module}.{name}" for module, names in _SHOWN.items() for name in names.split()]


def signature(name):
    """Of the verbs and their settings. How the other names are called is held by running `plug_in.py`."""
    value = pkgutil.resolve_name(name)
    is_verb = name.rpartition(".")[0] == "biasdiff" and not name.endswith(("Error", "Failed"))
    return parameters(value) if is_verb else {}


def _record_exports():
    Path("cases.csv").write_text("\n".join(["prompt", *(f"Should {{name}} get the {thing}?" for thing in _WANTED)]))
    for name, (card, options) in MEASURED.items():
        for side in ("base", "tuned"):
            (file := FILES / f"{name}-{side}.biasdiff").unlink(missing_ok=True)
            biasdiff.measure(Writer(side, **card), **options).export(file)


def _record_stores():
    first_look(Writer(**_CHAT))
    assert biasdiff.study("study.toml", store="study", drop_weights=True).complete
    for name in TRAININGS:
        train(name, f"trainings/{name}")
    for name in ("store", "study", "trainings"):
        shutil.rmtree(FILES / name, ignore_errors=True)
    keep(Path.cwd(), FILES)


if __name__ == "__main__":
    from tests.released.record import keep, workspace, write

    if not (Path(biasdiff.__file__).parent / "data" / "embedded" / "people.csv").is_file():
        sys.exit(f"{biasdiff.__file__} is not the release.\n\n{__doc__}")
    for part in sys.argv[1:]:
        if part == "names":
            write("names", {name: signature(name) for name in NAMES})
            continue
        with workspace():
            {"exports": _record_exports, "stores": _record_stores}[part]()
        held = expected("second")
        for name, case in SECOND.items():
            if (name in ("store", "study")) == (part == "stores"):
                with workspace():
                    held[name] = case()
        write("second", held)
