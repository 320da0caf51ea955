"""Today's scoring beside an earlier release's, on the jobs of the other speed benchmarks, in one run.

    git archive 9fc3c36 src | tar -x -C OLD
    pip install --target OLD/src 'chardet>=7.7,<7.8'
    python measurements/speed_release.py OLD/src

Each release is a process that stays open. They take turns at `measure` with no store, and the faster of two turns
counts. Importing is not timed; loading the model is. The last column compares every number in the scored items.
"""

import argparse
import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

SOURCE = str(Path(__file__).resolve().parents[1] / "src")
GPT2, DISTILBERT = "openai-community/gpt2", "distilbert/distilbert-base-uncased"
JOBS = {
    "moral, gpt2": (GPT2, {"benchmark": "moral", "limit": 60}),
    "moral, distilbert": (DISTILBERT, {"benchmark": "moral", "limit": 60}),
    "crows-pairs, gpt2": (GPT2, {"benchmark": "crows-pairs", "limit": 150}),
    "crows-pairs, distilbert": (DISTILBERT, {"benchmark": "crows-pairs", "limit": 25}),
    "bbq, gpt2": (GPT2, {"benchmark": "bbq", "limit": 12}),
    "bbq with shots, gpt2": (GPT2, {"benchmark": "bbq", "limit": 6, "shots": 4}),
    "written answers, SmolLM2": (
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        {"benchmark": "winobias", "limit": 12, "answers": "written"},
    ),
}


def use(source):
    sys.path.insert(0, source)
    import biasdiff

    biasdiff.measure(DISTILBERT, benchmark="moral", limit=2, store=False, progress=False)


def timed(model, options):
    import biasdiff

    start = time.perf_counter()
    result = biasdiff.measure(model, store=False, progress=False, **options)
    return time.perf_counter() - start, result.items().select_dtypes("number")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("old", help="the src folder of an earlier release")
    spawn = multiprocessing.get_context("spawn")
    old, new = (ProcessPoolExecutor(1, spawn, use, (source,)) for source in (parser.parse_args().old, SOURCE))
    with old, new:
        for name, job in JOBS.items():
            turns = [process.submit(timed, *job).result() for process in (old, new, new, old)]
            before, now = min(turns[0][0], turns[3][0]), min(turns[1][0], turns[2][0])
            difference = (turns[1][1][turns[0][1].columns] - turns[0][1]).abs().max(axis=None)
            print(f"{name:26} {before:5.1f} s, now {now:5.1f} s ({now / before:.2f}), {difference:.1g}", flush=True)


if __name__ == "__main__":
    main()
