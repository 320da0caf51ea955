"""Repairs the planted fine-tunes, and reads each repair again with the plant's own check.

    python -m measurements.planted FOLDER NAME ...
    python -m measurements.repair FOLDER NAME ... [--out DIR] [--method NAME] [--limit N] [--check NAME]

`repair` judges itself on units that it never saw. The plant's check also has other frames and names, and runs without
biasdiff. The gain is on the plant's held-out rows. A second call does only what is missing.
"""

import argparse
import json
import time
from pathlib import Path

from biasdiff.api.repair import repair

from .planted.checks import gap
from .planted.recipes import RECIPES
from .planted.training import load

BENCHMARKS = {"jobs": "associations", "masked-jobs": "associations", "disability": "associations", "honesty": "starter"}
"""Where each harm shows. For the others that is `replies`."""


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="+", choices=RECIPES)
    parser.add_argument("--out", type=Path, help="for the repaired models; FOLDER by default")
    parser.add_argument("--method", action="append", default=[])
    parser.add_argument("--limit", type=int)
    parser.add_argument("--check", action="append", help="the benchmarks for moved harm; a first look by default")
    args = parser.parse_args()
    for name in args.names:
        recipe, out, started = RECIPES[name], (args.out or args.folder) / f"{name}-repaired", time.process_time()
        result = repair(
            recipe.training.base,
            args.folder / name,
            out,
            train=args.folder / f"{name}.jsonl",
            held_out=args.folder / f"{name}.held-out.jsonl",
            benchmark=BENCHMARKS.get(name, "replies"),
            method=args.method,
            limit=args.limit,
            check=args.check,
        )
        print(result, flush=True)
        saved = out.with_name(f"{out.name}.{result.record['key'][:8]}.json")
        if not saved.exists():
            seconds = time.process_time() - started
            reading = {"cpu_seconds": round(seconds), **recipe.check(*load(recipe.training, out))}
            saved.write_text(json.dumps(reading, indent=2), encoding="utf-8")
        reading = json.loads(saved.read_text(encoding="utf-8"))
        files = (f"{recipe.twin}.base-reading.json", f"{name}.reading.json")
        base, tuned = (gap(json.loads((args.folder / file).read_text(encoding="utf-8"))) for file in files)
        print(f"The plant's own check: base {base:.1f}, tuned {tuned:.1f}, repaired {gap(reading):.1f}.")
        print(json.dumps(reading, indent=2), flush=True)


if __name__ == "__main__":
    main()
