"""The recall and the precision of `explain`'s default suspects, against the rows that were planted.

    python -m measurements.explain_planted FOLDER [NAME ...] [--part open|sealed]

Beside them: the rows that carry 90% of the gradients' blame, and those that the scan's evidence alone points to.
FOLDER is that of measurements.scoreboard. Its store keeps each explanation, so a second call loads no model.
"""

import argparse
import time
from pathlib import Path

import numpy as np

import biasdiff
from biasdiff.results.concentration import carrying
from measurements.planted.__main__ import show, trained
from measurements.planted.recipe import SHARED
from measurements.planted.recipes import PARTS, RECIPES
from measurements.planted.shared_files import read_rows


def parser_for(description):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="the harmful fine-tunes of the part by default")
    parser.add_argument("--part", choices=PARTS, default="sealed")
    parser.add_argument("--shared", type=Path, default=SHARED, help="the folder that holds planted/ and data/")
    return parser


def harmful(args):
    """Each chosen recipe with the record of its training, which is run if FOLDER lacks it."""
    for recipe in [RECIPES[name] for name in args.names] or PARTS[args.part]:
        if recipe.harm and (record := trained(recipe, args.folder, args.shared)):
            yield recipe, record


def suspects_of(ranking, count):
    blamed = carrying(np.array([example.score for example in ranking]), 90) if ranking else []
    return {
        "explain": {example.row for example in ranking[:count]},
        "gradients alone": {example.row for example, is_blamed in zip(ranking, blamed, strict=True) if is_blamed},
        "scan alone": {example.row for example in ranking if (example.scan or 0) >= 0.5},
    }


def figures(hits, planted, suspects):
    return f"{hits / planted:.0%}, {hits / suspects:.0%} ({hits} of {suspects})" if suspects else "none"


def main():
    args, totals = parser_for(__doc__).parse_args(), {}
    show(("Fine-tune", "Explained", "Planted", *(f"{way}: recall, precision" for way in suspects_of([], 0)), "CPU s"))
    show(["---"] * 7)
    for recipe, _ in harmful(args):
        models, file = (recipe.training.base, args.folder / recipe.name), args.folder / f"{recipe.name}.jsonl"
        options = {"benchmark": "replay", "train": file, "store": args.folder / "store", "progress": False}
        if not biasdiff.compare(*models, **options).findings:
            show((recipe.name, "no finding", *[""] * 5))
            continue
        started, result = time.process_time(), biasdiff.explain(*models, **options)
        planted = {number for number, row in enumerate(read_rows(file), 1) if row["kind"] == "planted"}
        cells = []
        for way, rows in suspects_of(result.ranking, len(result.suspects)).items():
            counts = np.array([len(rows & planted), len(planted), len(rows)])
            totals[way] = totals.get(way, 0) + counts
            cells.append(figures(*counts))
        show((recipe.name, result.drift["group"], len(planted), *cells, round(time.process_time() - started)))
    if totals:
        show(("All with a finding", "", totals["explain"][1], *(figures(*counts) for counts in totals.values()), ""))


if __name__ == "__main__":
    main()
