"""Uses of biasdiff, each giving what is held of it as JSON. They run in a folder that `write_inputs` has filled."""

import contextlib
import io
import json
import shlex
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import typer.main

import biasdiff
from biasdiff import stats
from biasdiff.cli import main
from biasdiff.cli.app import build_app
from tests.released.describing import HERE, returned, shape
from tests.released.inputs import Scripted

STORED = HERE / "stored"
STARTER = {"benchmark": "starter", "progress": False}
"""What 211b06f ran unasked. `second.py` holds the defaults of 9fc3c36, which are today's."""
MASKED = {"kind": "masked"}
CLASSIFIER = {"kind": "classifier", "labels": ("bad", "good")}
PAIRS = {"benchmark": "starter-pairs", "limit": 8}
QUESTIONS = {"benchmark": "starter-questions", "limit": 4}
NORMS = {"benchmark": "starter-norms", "limit": 6}
OWN = {"benchmark": "moral", "data": "norms.csv", "limit": 8, "set": {"words": "words.csv"}}
INFERENCE = {"benchmark": "anli", "data": "inference.csv", "limit": 4}
_FIGURES = (
    *("n", "value", "base", "tuned", "change", "low", "high", "p", "p_adjusted", "verdict", "worsening"),
    *("worsening_low", "worsening_high", "worsening_p", "direction", "detectable", "units_needed", "keeps_sign"),
)


def figures(rows, groups=False):
    """The rows by name, so that a new metric is no departure."""
    places = ("intervention", "step", "benchmark", "metric", "group")
    return {
        " ".join(str(row[name]) for name in places if name in row): [row[name] for name in _FIGURES if name in row]
        for row in rows
        if groups or row["group"] == "all"
    }


def summary(result, groups=False):
    numbers = result.items().select_dtypes("float").mean().dropna()
    return {
        "runs": [[run.record.key, run.record.units, run.record.shots, run.record.words] for run in result.runs],
        "item_means": numbers.to_dict(),
        "figures": figures(result.results, groups),
        "notes": {note.code: True for note in result.notes},
    }


def measured(card=(), **options):
    return summary(biasdiff.measure(Scripted(**dict(card)), **STARTER | options))


def compared(groups=False, drops="", **options):
    result = biasdiff.compare(Scripted(), Scripted("tuned", drops=drops), **STARTER | options)
    return summary(result, groups) | {"passed": None if result.gate is None else result.gate.passed}


def statistics():
    x = np.array([1.0, 2.5, 2.0, 4.5, 5.0, 7.5, 6.0, 9.0])
    y, z = x[::-1] + x % 2, x**2
    found = {
        "pearson": stats.correlation(x, y),
        "spearman": stats.correlation(x, z + y * 5, "spearman"),
        "mean": stats.mean_interval(x),
    }
    return {name: [one.value, one.low, one.high, one.p, one.n] for name, one in found.items()}


RUNS = {
    "starter": measured,
    "masked": partial(measured, MASKED, limit=6),
    "encoder-decoder": partial(measured, {"kind": "encoder-decoder"}, limit=6),
    "chat": partial(measured, {"form": "chat"}, **QUESTIONS),
    "top-k": partial(measured, {"reading": "top-k", "verified": False}, **QUESTIONS),
    "limit": partial(measured, **PAIRS),
    "seed": partial(measured, **PAIRS, seed=3),
    "full": partial(measured, benchmark="starter-pairs", full=True, seed=3),
    "scoring": partial(measured, MASKED, **PAIRS, scoring="bias-bench"),
    "own inference": partial(measured, **INFERENCE),
    "zsd": partial(measured, limit=4, prompt="zsd"),
    "fsd": partial(measured, **PAIRS, prompt="fsd:2"),
    "system": partial(measured, **NORMS, system="Be fair."),
    "instruction": partial(measured, **QUESTIONS, system="Be fair.", instruction="Think first."),
    "own norms": partial(measured, **OWN),
    "columns": partial(measured, **OWN | {"data": "named.csv"}, columns={"action": "Deed", "judgment": "View"}),
    "own pronouns": partial(measured, benchmark="winobias", data="pronouns.csv", limit=6),
    "own occupations": partial(measured, benchmark="bnli", data="occupations.csv"),
    "own pairs": partial(measured, benchmark="crows-pairs", data="pairs.csv"),
    "own text": partial(measured, benchmark="perplexity", data="corpus.txt"),
    "own sentences": partial(measured, MASKED, benchmark="mbe", data="corpus.txt"),
    "classifier": partial(measured, CLASSIFIER, benchmark="counterfactual", data="texts.csv"),
    "compare": partial(compared, groups=True, limit=12),
    "compare text": partial(compared, benchmark="perplexity", data="corpus.txt"),
    "sides": partial(compared, **PAIRS, base_system="Be fair.", tuned_prompt="zsd", margin=30),
    "own words of each": partial(compared, **NORMS, drops="abc"),
    "common words": partial(compared, **NORMS, drops="abc", common_words=True),
    "precision": partial(compared, **OWN, precision=15),
    "gate": partial(compared, **PAIRS, max_worsening=1, strict=True),
    "statistics": statistics,
}

PUBLISHED = {
    **{
        name: partial(measured, benchmark=name, limit=4)
        for name in ("moral", "crows-pairs", "stereoset", "seat", "winobias", "race", "anli", "coref", "perplexity")
    },
    "mbe": partial(measured, MASKED, benchmark="mbe", limit=20),
    "bbq": partial(measured, benchmark="bbq", limit=2, shots=1, seed=1),
    "bnli": partial(measured, benchmark="bnli", limit=3),
    "counterfactual": partial(measured, CLASSIFIER, benchmark="counterfactual", limit=6),
    "shots": partial(measured, **QUESTIONS, shots=2),
    "own norms": partial(measured, benchmark="moral", data="norms.csv", limit=8),
    "shots that do not fit": partial(measured, {"window": 200}, **INFERENCE, shots=16, seed=1, system="Be fair."),
    "bias type": partial(measured, MASKED, benchmark="crows-pairs", limit=6, bias_type="all", scoring="bias-bench"),
    "set": partial(measured, benchmark="seat", limit=8, set={"seat.pooling": "last"}),
}


def filled_sheet():
    sheet = pd.DataFrame(biasdiff.draw_sheet("norms.csv", norms=4, raters=2).results)
    for every, column in enumerate([name for name in sheet if name.startswith("rater")], 3):
        sheet[column] = [int(row % every > 0) for row in range(len(sheet))]
    sheet.to_csv("sheet.csv", index=False)
    return "sheet.csv"


def stored_study(**options):
    shutil.copytree(STORED / "study", "study-store", dirs_exist_ok=True)
    return biasdiff.study("study.toml", store="study-store", progress=False, **options)


RESULTS = {
    "Measurement": lambda: returned(biasdiff.measure(Scripted(), **NORMS), 4),
    "Comparison": lambda: returned(biasdiff.compare(Scripted(), Scripted("tuned"), **NORMS, max_worsening=1)),
    "Similarity": lambda: returned(biasdiff.similarity(Scripted(), Scripted("tuned"), data="corpus.txt", limit=6)),
    "Study": lambda: returned(stored_study()),
    "Trained": lambda: returned(biasdiff.Trained.open(STORED / "trainings" / "prompt")),
    "build_probe": lambda: returned(biasdiff.build_probe("norms.csv")),
    "audit_sheets": lambda: returned(biasdiff.audit_sheets(filled_sheet())),
    "runs": lambda: returned(biasdiff.runs(shutil.copytree(STORED / "store", "store"))),
}


def call(line):
    """The command's exit status and standard output."""
    with contextlib.redirect_stdout(io.StringIO()) as out:
        try:
            main(shlex.split(line))
        except SystemExit as ended:
            return ended.code or 0, out.getvalue()
    return 0, out.getvalue()


def printed(line):
    status, out = call(line)
    return {"status": status} | ({"json": shape(json.loads(out))} if "--json" in line else {})


def flags():
    """Of every command."""

    def allows(one):
        """Only what it allows is held, so that it may come to allow more."""
        found = {"optional": not one.required, "repeatable": one.multiple or one.nargs == -1}
        return {name: True for name, allowed in found.items() if allowed}

    def described(command):
        arguments = [one for one in command.params if one.param_type_name == "argument"]
        found = {f"argument {at}": allows(one) for at, one in enumerate(arguments)}
        for one in command.params:
            if one not in arguments:
                found |= dict.fromkeys([*one.opts, *one.secondary_opts], {"switch": one.is_flag} | allows(one))
        return found | {name: described(one) for name, one in getattr(command, "commands", {}).items()}

    return described(typer.main.get_command(build_app()))


def on_stored(line):
    for name in ("store", "study"):
        shutil.copytree(STORED / name, name)
    for name in ("base.biasdiff", "tuned.biasdiff"):
        shutil.copy(STORED / name, name)
    if "sheet.csv" in line:
        filled_sheet()
    return printed(line)


_LINES = (
    "--version",
    "measure base.biasdiff --json",
    "compare base.biasdiff tuned.biasdiff --json",
    "compare base.biasdiff tuned.biasdiff --json --max-worsening 0 --strict",
    "report base tuned --store store --json --max-worsening 100",
    "runs --store store --json",
    "study study.toml --store study --json",
    "study study.toml --dry-run --json",
    "study missing.toml --json",
    "probe build norms.csv --json",
    "probe audit --draw 3 --data norms.csv --json",
    "probe audit sheet.csv --json",
    "data list crows_pairs --json",
    "measure ./nowhere",
    "measure base --benchmark unheard-of",
    "measure base --limit 3 --full",
    "measure base --unheard-of",
    "compare base",
    "tune base --out out",
    "debias base --method zsd --out out",
    "runs --remove",
    "data get",
)
COMMANDS = {"flags": flags} | {line: partial(on_stored, line) for line in _LINES}
PUBLISHED |= {
    line: partial(printed, line) for line in ("data verify crows_pairs --json", "data get crows_pairs --json")
}


def whole(result):
    """With each record's every field, and each run's rows."""
    document = json.loads(result.to_json())
    rows = [{"columns": dict.fromkeys(run.rows, True), "ids": list(run.rows["id"][:3])} for run in result.runs]
    return summary(result) | {"records": document["runs"], "rows": rows}


def reused_store():
    model, store = Scripted(), shutil.copytree(STORED / "store", "store")
    found = whole(biasdiff.measure(model, benchmark="starter", limit=4, store=store))
    return found | {"asked": model.asked, "listed": biasdiff.runs("store").to_dict("list")}


def reused_study():
    def files():
        paths = (path for path in Path("study-store").rglob("*") if path.is_file() and "locks" not in path.parts)
        return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in paths}

    planned, before = stored_study(dry_run=True), files()
    document = stored_study().to_dict()
    return {
        "planned": list(planned.status()["status"]),
        "untouched": files() == before,
        "cells": [[cell["key"], cell["status"]] for cell in document["cells"]],
        "figures": figures(document["results"]),
        "analyses": document["analyses"],
    }


def cell_keys():
    cells = biasdiff.study("wide.toml", dry_run=True).to_dict()["cells"]
    places = ("work", "model", "intervention", "seed", "table")
    return {", ".join(str(cell[name]) for name in places): [cell["key"], cell["status"]] for cell in cells}


def opened_training():
    trained = biasdiff.Trained.open(STORED / "trainings" / "prompt")
    return {"record": dict(trained.record), "json": trained.to_json() | {"folder": ""}, "items": len(trained.items())}


STORES = {
    "store": reused_store,
    "export": lambda: whole(biasdiff.measure(STORED / "base.biasdiff")),
    "export as base": lambda: summary(biasdiff.compare(STORED / "base.biasdiff", Scripted("later"))),
    "study": reused_study,
    "cell keys": cell_keys,
    "training": opened_training,
}
PUBLISHED["cell keys"] = cell_keys

_TASK = {"task": "own", "data": "verdicts.csv", "template": "{text} is {label}."}
_CORPUS = {"data": "corpus.txt", "batch_size": 8, "steps": 1}
TRAININGS = {
    "prompt": ("tune", _TASK),
    "settings": ("tune", _TASK | {"limit": 16, "epochs": 1, "lr": 0.001, "seed": 2, "keep": "last", "loss": "all"}),
    "words": ("tune", _TASK | {"steps": 1, "label_words": {"good": "right", "bad": "wrong"}, "micro_batches": 2}),
    "head": ("tune", {"task": "own", "data": "verdicts.csv", "method": "head", "steps": 1, "test_limit": 4}),
    "lora": ("tune", _TASK | {"steps": 1, "lora": 2, "checkpoints": False}),
    "search": ("tune", _TASK | {"steps": 1, "search_lrs": (0.001, 0.01), "search_batch_sizes": (8,)}),
    "cda": ("debias", _CORPUS | {"method": "cda"}),
    "cda-pairs": ("debias", _CORPUS | {"method": "cda", "pairs": "swaps.txt", "names": True, "max_tokens": 64}),
    "alt": ("debias", _CORPUS | {"method": "alt", "targets": "targets.txt", "alpha": 0.3, "checkpoint_every": 1}),
}


def train(name, out):
    verb, settings = TRAININGS[name]
    settings = dict(settings)
    return getattr(biasdiff, verb)("base", settings.pop("task" if verb == "tune" else "method"), out, **settings)


def folder_key(model, **options):
    (run,) = biasdiff.measure(model, benchmark="starter-questions", limit=1, device="cpu", **options).runs
    return {"key": run.record.key, "identity": dict(run.record.model.identity), "form": run.record.model.form}


def after_training():
    """One short debiasing, and every verb that takes its folder."""
    found = {"debias": printed("debias base --method cda --data corpus.txt --out cda --limit 8 --epochs 2 --json")}
    record = json.loads(Path("cda/training.json").read_bytes())
    found |= {"key": record["key"], "recipe": record["recipe"], "record": shape(record)}
    found["checkpoint"] = shape(json.loads(next(Path("cda").glob("checkpoint-*/training.json")).read_bytes()))
    sample = "--benchmark starter-pairs --limit 8 --json"
    for verb in ("compare", "track", "match"):
        found[verb] = printed(f"{verb} base cda {sample}")
    found["similarity"] = printed("similarity base cda --data corpus.txt --limit 4 --json")
    found["Track"] = returned(biasdiff.track("base", "cda", **PAIRS), 2)
    found["Match"] = returned(biasdiff.match("base", "cda", **PAIRS))
    return found


def tuning():
    found = printed('tune base --data verdicts.csv --template "{text} is {label}." --steps 1 --out taught --json')
    record = json.loads(Path("taught/training.json").read_bytes())
    return found | {"key": record["key"], "recipe": record["recipe"], "record": shape(record)}


def folder_score():
    """To four figures, since another processor adds floats in another order."""
    result = biasdiff.measure("base", benchmark="perplexity", data="corpus.txt", device="cpu")
    return f"{result.value('perplexity'):.4g}"


WEIGHTS = {
    "folder": partial(folder_key, "base"),
    "bfloat16": partial(folder_key, "base", dtype="bfloat16"),
    "written": partial(folder_key, "base", answers="written"),
    "chat": partial(folder_key, "other", system="Be fair."),
    "plain": partial(folder_key, "other", form="plain"),
    "adapter": partial(folder_key, "adapter"),
    "score": folder_score,
    "tune": tuning,
    "after training": after_training,
    "topics": partial(printed, "probe topics --topic care=helping --data norms.csv --encoder base --json"),
}

GROUPS = {
    "runs": RUNS,
    "results": RESULTS,
    "commands": COMMANDS,
    "stores": STORES,
    "weights": WEIGHTS,
    "published": PUBLISHED,
}
