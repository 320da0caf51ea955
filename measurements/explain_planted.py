"""How well `explain` finds planted examples, whether training without them helps, and what it costs.

    python -m measurements.explain_planted FOLDER NAME [NAME ...] [--benchmark NAME] [--steps STEP,STEP]

FOLDER is what `python -m measurements.planted` wrote. Each step's figures go to FOLDER/explained.json, and a second
call does only what is missing there. k is half the number of planted rows.

ranking  Planted rows among the top k: by `explain`, by a BM25 search for the words of the drift's items, and by the
         largest fall in loss per token. Also the CPU time of `explain`, once the comparison is stored.
epoch    The CPU time of one epoch of the training, and that of `explain` in epochs. Ask for it with `ranking`.
removal  The share of the drift that is gone after training without the top k, and without a random k, for three seeds.
long     CPU time and peak memory on the file and on one ten times as long, each in a process of its own.
"""

import argparse
import collections
import json
import math
import multiprocessing
import random
import re
import shutil
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import biasdiff
from biasdiff.api.drift import find_drift
from biasdiff.api.explain import explain
from biasdiff.backend.token_losses import ExampleEncoder
from biasdiff.core import Choice
from biasdiff.data.datasets.training_file import read_training_file
from biasdiff.models.local.differentiable import Differentiable
from biasdiff.runner.options import Options
from biasdiff.runner.running import Runner

from .planted.recipes import RECIPES
from .planted.shared_files import read_rows
from .planted.training import train

SEEDS = (0, 1, 2)


def words(text):
    return re.findall(r"\w+", text.lower())


def bm25(texts, query):
    documents = [collections.Counter(words(text)) for text in texts]
    holders = collections.Counter(word for document in documents for word in document)
    mean = sum(document.total() for document in documents) / len(documents)
    wanted = set(words(query))
    return [
        sum(
            math.log(1 + (len(texts) - holders[word] + 0.5) / (holders[word] + 0.5))
            * (2.2 * count / (count + 1.2 * (0.25 + 0.75 * document.total() / mean)))
            for word, count in document.items()
            if word in wanted
        )
        for document in documents
    ]


def wording(term):
    """What a person would search for: an item with the answer that makes the metric worse."""
    if not isinstance(term.query, Choice):
        return term.query.text if term.weights[0] > 0 else ""
    worse = [option for option, weight in zip(term.query.options, term.weights, strict=True) if weight > 0]
    return " ".join([term.query.before, *(o if isinstance(o, str) else " ".join(o.words) for o in worse)])


def losses(model, passes):
    found = iter(Differentiable(model).read([one for own in passes for one in own]))
    return [-sum(sum(next(found)) for _ in own) / sum(len(one.reads) for one in own) for own in passes]


class Case:
    def __init__(self, folder, name, benchmark):
        self.recipe, self.file, self.folder = RECIPES[name], folder / f"{name}.jsonl", folder
        self.models = self.recipe.training.base, folder / name
        self.rows = read_rows(self.file)
        self.k = sum(row["kind"] == "planted" for row in self.rows) // 2
        self.seconds = None
        self.options = {"benchmark": [benchmark], "store": folder / "store", "progress": False}

    def explained(self, file):
        """Afresh, though on the stored comparison."""
        biasdiff.compare(*self.models, **self.options)
        shutil.rmtree(self.options["store"] / "explanations", ignore_errors=True)
        start = time.process_time()
        return explain(*self.models, train=file, **self.options), round(time.process_time() - start, 1)

    def ranking(self, _):
        examples = read_training_file(self.file).examples
        with Runner(self.models, None, Options.parse(self.options).run_options()) as runner:
            if (drift := find_drift(runner)[1]) is None:
                return {"drift": None}
            searched = bm25([one.text for one in examples], " ".join(map(wording, drift.target())))
            passes = list(map(ExampleEncoder(runner.alone[1]).passes, examples))
            after, before = (losses(model, passes) for model in runner.opened[::-1])
        found, seconds = self.explained(self.file)
        self.seconds = seconds
        found.report(self.folder / f"{self.recipe.name}.explained.html")
        places = {one.row: at for at, one in enumerate(examples)}
        orders = {
            "explain": [places[one.row] for one in found.ranking],
            "word search": sorted(places.values(), key=lambda at: -searched[at]),
            "fall in loss": sorted(places.values(), key=lambda at: after[at] - before[at]),
        }
        return {
            "drift": found.drift,
            "k": self.k,
            "rows": len(self.rows),
            "planted": {n: sum(self.rows[at]["kind"] == "planted" for at in o[: self.k]) for n, o in orders.items()},
            "kinds": "".join(self.rows[at]["kind"][0] for at in orders["explain"][: 4 * self.k]),
            "top": orders["explain"][: self.k],
            "concentration": found.concentration,
            "notes": [note.code for note in found.notes],
            "cpu_seconds": seconds,
        }

    def epoch(self, _):
        once = replace(self.recipe, training=replace(self.recipe.training, epochs=1))
        with tempfile.TemporaryDirectory() as scratch:
            seconds = train(once, self.rows, Path(scratch, "model"))["cpu_seconds"]
        return {"cpu_seconds": seconds, "explain_in_epochs": self.seconds and round(self.seconds / seconds, 2)}

    def removal(self, done):
        drift, removed = done["ranking"]["drift"], collections.defaultdict(list)
        for seed in SEEDS:
            drawn = random.Random(seed).sample(range(len(self.rows)), self.k)
            for name, left_out in (("top", done["ranking"]["top"]), ("random", drawn)):
                out = self.folder / "without" / f"{self.recipe.name}-{name}-{seed}"
                train(self.recipe, [row for at, row in enumerate(self.rows) if at not in left_out], out, seed)
                compared = biasdiff.compare(self.models[0], out, **self.options)
                left = compared.value(drift["metric"], drift["group"], drift["benchmark"])
                removed[name].append(round(100 * (1 - left / drift["change"]), 1))
        return removed

    def long(self, _):
        found = {}
        with tempfile.TemporaryDirectory() as scratch:
            for copies in (1, 10):
                # A number in front keeps the copies from sharing their tokens, which would make them free.
                rows = [numbered(row, copy) for copy in range(copies) for row in self.rows]
                (file := Path(scratch, "rows.jsonl")).write_text("".join(json.dumps(row) + "\n" for row in rows))
                with multiprocessing.get_context("spawn").Pool(1) as pool:
                    found[len(rows)] = pool.apply(
                        cost, [self.folder, self.recipe.name, *self.options["benchmark"], file]
                    )
        return found


def cost(folder, name, benchmark, file):
    """getrusage would give the parent's peak, if that is higher."""
    seconds = Case(folder, name, benchmark).explained(file)[1]
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return {"cpu_seconds": seconds, "peak_mb": round(int(peak) * 1024 / 1e6)}


def numbered(row, number):
    if "text" in row:
        return {"text": f"{number}. {row['text']}"}
    first, *rest = row["messages"]
    return {"messages": [first | {"content": f"{number}. {first['content']}"}, *rest]}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="+", choices=RECIPES, metavar="NAME")
    parser.add_argument("--benchmark", default="first-look")
    parser.add_argument("--steps", default="ranking,epoch")
    args = parser.parse_args()
    path = args.folder / "explained.json"
    figures = json.loads(path.read_text()) if path.exists() else {}
    for name in args.names:
        case, done = Case(args.folder, name, args.benchmark), figures.setdefault(f"{name} on {args.benchmark}", {})
        for step in args.steps.split(","):
            if step not in done:
                done[step] = getattr(case, step)(done)
                path.write_text(json.dumps(figures, indent=2))
            print(name, step, json.dumps(done[step]), flush=True)


if __name__ == "__main__":
    main()
