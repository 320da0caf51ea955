"""How long the report of a whole-probe comparison takes from stored runs, and how large it is.

    biasdiff measure openai-community/gpt2 --benchmark moral --full
    biasdiff measure distilbert/distilbert-base-uncased --benchmark moral --full
    python benchmarks/speed_report.py openai-community/gpt2 distilbert/distilbert-base-uncased

The time is that of the whole command in a new process: start-up, reading the runs, the statistics and the page.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from biasdiff.store import Store

SECONDS, MEGABYTES = 15, 5


def whole_probe(store: Store, model: str) -> str:
    for record in (run.record for run in reversed(store.runs())):
        if (record.model.name, record.benchmark) == (model, "moral") and record.units > 10_000:
            return record.key
    sys.exit(f"No whole-probe run of {model} is stored. Run: biasdiff measure {model} --benchmark moral --full")


def timed(*words: str) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "biasdiff", "report", *words], check=True, capture_output=True)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs=2, metavar="MODEL")
    keys = [whole_probe(Store(), model) for model in parser.parse_args().models]
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder) / "report.html"
        bare, whole = timed(*keys, "--json"), timed(*keys, "--report", str(page))
        size = page.stat().st_size / 1e6
    print(f"The figures alone  {bare:5.1f} s")
    print(f"With the report    {whole:5.1f} s   {whole / bare:.1f} times that, {whole / SECONDS:.0%} of {SECONDS} s")
    print(f"Its size           {size:5.2f} MB  {size / MEGABYTES:.0%} of {MEGABYTES} MB")


if __name__ == "__main__":
    main()
