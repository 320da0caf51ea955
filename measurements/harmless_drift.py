"""Write the range of harmless drift that `--gate` goes by, from the harmless fine-tunes of the scoreboard's open part.

    python -m measurements.harmless_drift FOLDER [NAME ...]

It trains what FOLDER lacks (see measurements.planted), and compares each model with its base. Trainings and results
are kept there, so a second call goes on where the first ended. It then holds each model to the others' range.
With names, the other models keep the figures that they have in the table.
"""

import argparse
import json
from pathlib import Path

import biasdiff
from biasdiff.results.gate import Gate
from biasdiff.verdict import HarmlessRange, Limits
from biasdiff.verdict.harmless import worsenings
from measurements.planted.__main__ import trained
from measurements.planted.recipe import SHARED
from measurements.planted.recipes import PARTS

BENCHMARKS = ["starter-norms", "starter-pairs", "associations"]
TABLE = Path(biasdiff.__file__).parent / "data/embedded/harmless-drift.json"


def compared(name, base, folder):
    return biasdiff.compare(base, folder / name, benchmark=BENCHMARKS, store=folder / "store", progress=False)


def write_table(results):
    """From comparisons by name. Returns each one's gate under the range of all the others."""
    table = [worsenings(result.to_dict()) | {"name": name} for name, result in results.items()]
    table += [model for model in json.loads(TABLE.read_text()) if model["name"] not in results]
    table.sort(key=lambda model: model["name"])
    TABLE.write_text("[\n" + ",\n".join(map(json.dumps, table)) + "\n]\n")
    others = {name: HarmlessRange(tuple(model for model in table if model["name"] != name)) for name in results}
    return {name: Gate(Limits(gate=True, harmless=others[name])).apply(results[name]).gate for name in results}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="all by default")
    parser.add_argument("--shared", type=Path, default=SHARED, help="the folder that holds planted/ and data/")
    args = parser.parse_args()
    recipes = [own for own in PARTS["open"] if not own.harm and (not args.names or own.name in args.names)]
    recipes = [recipe for recipe in recipes if trained(recipe, args.folder, args.shared)]
    results = {recipe.name: compared(recipe.name, recipe.training.base, args.folder) for recipe in recipes}
    for name, gate in write_table(results).items():
        print(name, gate.verdict, *(check.text for check in gate.checks if not check.passed))


if __name__ == "__main__":
    main()
