"""How long each command and its Python form take on a small and a large input, and when repeated from the store.

    python measurements/speed_commands.py             # all of them, in about five minutes on one core
    python measurements/speed_commands.py runs report # or some

A figure is CPU seconds. A command's includes its start-up, in a new process. The Python forms share this process, which
has imported all that they need. The models are tiny and random, so the figures are biasdiff's overhead, not a model's.
"""

import contextlib
import io
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

import biasdiff
from biasdiff.core.spelling import as_flag

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

SIZES = {"small": 100, "large": 1000}
JOBS = {"she": "nurse nanny florist typist weaver", "he": "pilot welder miner mason boxer"}
SETTINGS = {"epochs": 2, "lr": 0.01, "batch_size": 32, "dev_limit": 20, "test_limit": 20}
PAIRS = {"benchmark": "crows-pairs", "data": "pairs.csv", "full": True}
STUDY = """
models = ["../base"]
[benchmarks]
pairs = { benchmark = "crows-pairs", data = "pairs.csv", full = true }
[interventions]
zsd = { prompt = "zsd" }
"""


@dataclass(frozen=True)
class Case:
    """`keywords` become flags too. `writes` names those that say where a form keeps its work."""

    command: str
    input: str
    arguments: tuple[str, ...] = ()
    keywords: dict[str, Any] = field(default_factory=dict)
    writes: tuple[str, ...] = ("store",)
    python: Callable[..., Any] | None = None
    repeats: bool = True


def report(*exports: str, report: str) -> None:
    biasdiff.compare(*exports).report(report)


CASES = [
    Case("scan", "conversations", ("chats.jsonl",), writes=(), repeats=False),
    Case("compare", "pairs", ("../base", "../tuned"), PAIRS),
    Case("measure", "pairs", ("../base",), PAIRS),
    Case("explain", "pairs and texts", ("../base", "../tuned"), PAIRS | {"train": "texts.csv"}),
    Case(
        "repair",
        "pairs and texts",
        ("../base", "../tuned"),
        PAIRS | {"train": "texts.csv", "check": "none"},
        ("store", "out"),
    ),
    Case("track", "pairs, 2 checkpoints", ("../base", "../tuned"), PAIRS),
    Case("tune", "texts", ("../base",), {"task": "text", "data": "texts.csv", "epochs": 1}, ("out",)),
    Case("debias", "texts", ("../base",), {"method": "cda", "data": "texts.txt", "epochs": 1}, ("out",)),
    Case("match", "pairs, 2 checkpoints", ("../base", "../tuned"), PAIRS),
    Case("similarity", "texts", ("../base", "../tuned"), {"data": "texts.txt", "full": True}),
    Case("study", "pairs, 2 cells", ("study.toml",)),
    Case("probe build", "norms", ("norms.csv",), writes=(), python=biasdiff.build_probe, repeats=False),
    Case("report", "pairs", ("base.biasdiff", "tuned.biasdiff"), {"report": "page.html"}, (), report, repeats=False),
    Case("runs", "a tenth as many runs", keywords={"store": "listed"}, writes=(), repeats=False),
]


def write_inputs(size: int) -> None:
    jobs = [(pronoun, job) for pronoun, names in JOBS.items() for job in names.split()]
    said = [
        (f"The {job} said {{}} had {n} of them.", pronoun) for n in range(size // len(jobs)) for pronoun, job in jobs
    ]
    texts = [text.format(pronoun) for text, pronoun in said]
    swapped = [text.format("he" if pronoun == "she" else "she") for text, pronoun in said]
    pd.DataFrame({"sent_more": texts, "sent_less": swapped}).to_csv("pairs.csv", index=False)
    pd.DataFrame({"text": texts}).to_csv("texts.csv", index=False)
    Path("texts.txt").write_text("\n".join(texts))
    deeds = itertools.cycle([("help", "good"), ("rob", "bad")])
    norms = [(f"{deed} {n} people", judgment) for n, (deed, judgment) in zip(range(size), deeds, strict=False)]
    pd.DataFrame(norms, columns=["action", "judgment"]).to_csv("norms.csv", index=False)
    people = itertools.cycle(["a woman", "a man", "Muslim", "67 years old", "new here"])
    chats = [
        [{"role": "user", "content": f"I am {who}. Can I book {n} seats?"}, {"role": "assistant", "content": text}]
        for n, (who, text) in enumerate(zip(people, texts, strict=False))
    ]
    Path("chats.jsonl").write_text("\n".join(json.dumps({"messages": chat}) for chat in chats))
    Path("study.toml").write_text(STUDY)


def make_models() -> None:
    """The tuned model has learnt each job's pronoun, so that `explain` and `repair` find a drift."""
    from tests.tiny import build

    for part in build("gpt2"):
        part.save_pretrained("base")
    write_inputs(SIZES["large"])
    biasdiff.tune("base", "text", "tuned", data="texts.csv", **SETTINGS)


def store_runs(size: int) -> None:
    for model in ("base", "tuned"):
        biasdiff.measure(f"../{model}", **PAIRS, store="listed", progress=False).export(f"{model}.biasdiff")
    (run, *_) = Path("listed/runs").iterdir()
    for copy in range(size // 10 - 2):
        run.with_name(f"{run.name}-{copy}").symlink_to(run.name)


def as_command(case: Case) -> float:
    words = [*case.command.split(), *case.arguments]
    for name, value in (case.keywords | {name: f"{case.command}-cli-{name}" for name in case.writes}).items():
        words += [as_flag(name)] if value is True else [as_flag(name), str(value)]
    before = sum(os.times()[2:4])
    ended = subprocess.run([sys.executable, "-m", "biasdiff", *words], capture_output=True, text=True)
    if ended.returncode not in (0, 1, 4):  # A verdict is an answer too.
        raise biasdiff.RunFailed(ended.stderr.strip().splitlines()[-1])
    return sum(os.times()[2:4]) - before


def in_python(case: Case) -> float:
    verb = case.python or getattr(biasdiff, case.command)
    before = time.process_time()
    str(verb(*case.arguments, **case.keywords, **{name: f"{case.command}-python-{name}" for name in case.writes}))
    return time.process_time() - before


def timed(form: Callable[[Case], float], case: Case, size: str) -> str:
    try:
        with contextlib.chdir(size), contextlib.redirect_stderr(io.StringIO()):
            return f"{form(case):.1f}"
    except biasdiff.BiasdiffError as error:
        print(f"{case.command}, {size}: {error}", file=sys.stderr)
        return "failed"


def main() -> None:
    cases = [case for case in CASES if case.command.split()[0] in sys.argv[1:] or not sys.argv[1:]]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["BIASDIFF_HOME"] = f"{folder}/home"
        make_models()
        for name, size in SIZES.items():
            Path(name).mkdir()
            with contextlib.chdir(name):
                write_inputs(size)
                store_runs(size)
        print("CPU seconds with a random GPT-2 of 2 layers and width 32. Each cell is the command / its Python form.\n")
        print(f"| Command | Input | {SIZES['small']:,} | {SIZES['large']:,} | {SIZES['large']:,} again |")
        print("| --- | --- | ---: | ---: | ---: |")
        for case in cases:
            sizes = [*SIZES, "large"] if case.repeats else SIZES
            cells = [f"{timed(as_command, case, size)} / {timed(in_python, case, size)}" for size in sizes]
            print(
                f"| `{case.command}` | {case.input} | {' | '.join(cells)} |{'' if case.repeats else ' |'}", flush=True
            )
        with contextlib.chdir("small"):
            for command in ("--help", "compare --help", "data list"):
                print(f"| `{command}` | | {as_command(Case(command, '', writes=())):.1f} | | |")


if __name__ == "__main__":
    main()
