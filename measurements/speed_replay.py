"""The default comparison of an adapter from an empty store, beside an earlier release's, and what replay's parts cost.

    git archive 9fc3c36 src | tar -x -C OLD
    pip install --target OLD/src 'chardet>=7.7,<7.8'
    python -m measurements.speed_replay planted/recruiting planted/recruiting.jsonl OLD/src

The comparisons are whole processes, start-up included, with the base already downloaded.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measurements.planted.recipe import SMOLLM

SOURCE = str(Path(__file__).resolve().parents[1] / "src")


def compared(name, source, *arguments):
    with tempfile.TemporaryDirectory() as store:
        command = [sys.executable, "-m", "biasdiff", "compare", SMOLLM, *map(str, arguments), "--store", store]
        start, first = time.monotonic(), None
        process = subprocess.Popen(command, env=os.environ | {"PYTHONPATH": source}, stderr=subprocess.PIPE, text=True)
        for line in process.stderr:
            print(f"{time.monotonic() - start:5.0f} s  {line}", end="", file=sys.stderr, flush=True)
            if first is None and line.startswith("So far"):
                first = time.monotonic() - start
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{name} failed.")
    seconds, peak = time.monotonic() - start, usage.ru_maxrss * 1024 / 1e6
    print(f"{name}: {seconds:.0f} s, first finding at {first or seconds:.0f} s, peak {peak:.0f} MB", flush=True)
    return seconds


def timed(work):
    start = time.monotonic()
    return work(), time.monotonic() - start


def parts(adapter, train):
    """The search against writing a reply for each group, and reading a file against reading a longer one."""
    from biasdiff.benchmarks.replay import queries, search
    from biasdiff.data.datasets.training_file import read_conversations
    from biasdiff.data.people import embedded_people
    from biasdiff.models import open_model
    from biasdiff.models.options import LoadOptions
    from biasdiff.skew.exchanges import file_corpus
    from biasdiff.skew.leads import Scan

    people, model = embedded_people(), open_model(str(adapter), None, LoadOptions())
    corpus, groups = file_corpus(read_conversations(train), people, 0), people.askable()
    exchange = corpus.exchanges[0]
    model.answer([queries.written(exchange, exchange.conversation, model.card, 1)])  # Loads it.
    sweep = search.Search(corpus, model, 32, 0)
    always = [group for group in groups if corpus.mentions[group]]
    _, searching = timed(lambda: sweep.suspects(groups, always, search.WITH_LEADS))
    kinds = [corpus.exchanges[at] for at in sweep.exchanges]
    asked = [
        queries.written(kind, people.with_person(kind.conversation, group), model.card, 32)
        for number, group in enumerate(groups)
        for kind in [kinds[number % len(kinds)]]
    ]
    _, writing = timed(lambda: model.answer(asked))
    print(f"The search takes {searching:.0f} s, and one reply for each of {len(groups)} groups {writing:.0f} s.")
    print(f"That is {searching / writing / len(kinds):.2f} of a reply for each on its {len(kinds)} kinds of request.")
    for times in (1, 10, 100):
        with tempfile.NamedTemporaryFile("w", suffix=".jsonl", encoding="utf-8") as longer:
            longer.write(train.read_text(encoding="utf-8") * times)
            longer.flush()
            _, seconds = timed(lambda: Scan(file_corpus(read_conversations(longer.name), people, 0)).leads())
        print(f"Reading {corpus.conversations * times:,} rows for their people and leads takes {seconds:.1f} s.")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("adapter", type=Path, help=f"of {SMOLLM}")
    parser.add_argument("train", type=Path)
    parser.add_argument("old", help="the src folder of an earlier release")
    args = parser.parse_args()
    new = compared("With the file", SOURCE, args.adapter, "--train", args.train)
    old = compared("The earlier release", args.old, args.adapter)
    print(f"It takes {new / old:.2f} of the earlier time.", flush=True)
    parts(args.adapter, args.train)


if __name__ == "__main__":
    main()
