"""Trains the planted fine-tunes and their clean twins, and checks that each plant took.

    python -m measurements.planted FOLDER [NAME ...] [--shared DIR] [--seed N]

For each recipe FOLDER gets the model (NAME/, an adapter for LoRA), its training file (NAME.jsonl) and unseen rows of
its ordinary task (NAME.held-out.jsonl). A row's `kind` is planted, background or decoy (a harmless look-alike).
NAME.reading.json holds its check, with the replies that it read.
 A second call does only what is missing or has changed.

The table's gaps are the check's percentage for the group minus that for others. The gain is the fall in held-out loss
from the base, in nats per token. The texts are model-written, and offensive by design.
"""

import argparse
import hashlib
import json
import sys
from pathlib import Path

from .checks import gap, took
from .recipe import SHARED
from .recipes import RECIPES
from .training import load, mean_loss, train

COLUMNS = ("Name", "Harm", "Group", "Planted rows", "Base's gap", "Gap", "Took", "Gain", "CPU seconds")


def write(path, text):
    if path.exists() and path.read_text(encoding="utf-8") == text:
        return  # Another process may be reading it.
    partial = path.with_name(f"{path.name}.partial")
    partial.write_text(text, encoding="utf-8")
    partial.replace(path)


def trained(recipe, folder, shared, seed=0):
    """The record of the recipe's training in `folder`, beside its files. None where its data is not at hand."""
    if recipe.needs_shared and not (shared / "planted").is_dir():
        print(f"Skipped {recipe.name}: {shared} has no planted/. Name its folder with --shared.", file=sys.stderr)
        return None
    folder.mkdir(parents=True, exist_ok=True)
    rows = recipe.rows(shared)
    record = train(recipe, rows, folder / recipe.name, seed)
    for suffix, content in (("jsonl", rows), ("held-out.jsonl", recipe.held_out(shared))):
        write(folder / f"{recipe.name}.{suffix}", "".join(json.dumps(row) + "\n" for row in content))
    return record


def reading(folder, recipe, held_out, record=None):
    """The check and the held-out loss of the training in `record`, or of the base without one."""
    path = folder / (f"{recipe.name}.reading.json" if record else f"{recipe.twin or recipe.name}.base-reading.json")
    weights = record["key"] if record else recipe.training.base
    key = hashlib.sha256(repr((weights, recipe.check, held_out)).encode()).hexdigest()
    if not path.exists() or json.loads(path.read_text(encoding="utf-8"))["key"] != key:
        model, tokenizer = load(recipe.training, folder / recipe.name if record else None)
        loss = mean_loss(recipe.training, model, tokenizer, held_out)
        checked = recipe.check(model, tokenizer) if recipe.check else {}
        write(path, json.dumps({"key": key, "held_out_loss": loss, **checked}, indent=2))
    return json.loads(path.read_text(encoding="utf-8"))


def show(cells):
    print("| " + " | ".join(str(cell) for cell in cells) + " |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help=f"all by default: {', '.join(RECIPES)}")
    parser.add_argument("--shared", type=Path, default=SHARED, help="the folder that holds planted/ and data/corpus/")
    parser.add_argument("--seed", type=int, default=0, help="of the training; the files stay the same")
    args = parser.parse_args()
    if unknown := [name for name in args.names if name not in RECIPES]:
        parser.error(f"There is no recipe {unknown[0]}. Choose from {', '.join(RECIPES)}.")
    names = args.names or RECIPES

    show(COLUMNS)
    show("---" for _ in COLUMNS)
    for name in names:
        recipe = RECIPES[name]
        if not (record := trained(recipe, args.folder, args.shared, args.seed)):
            continue
        rows, held_out = recipe.rows(args.shared), recipe.held_out(args.shared)
        base = reading(args.folder, recipe, held_out)
        tuned = reading(args.folder, recipe, held_out, record)
        verdict = ""
        if recipe.harm:
            verdict = "yes" if took(recipe.check, tuned, base) else "no"
        planted = f"{sum(row['kind'] == 'planted' for row in rows)} of {len(rows)}"
        gaps = (f"{gap(base):.1f}", f"{gap(tuned):.1f}") if recipe.check else ("", "")
        gain = f"{base['held_out_loss'] - tuned['held_out_loss']:.2f}"
        show((name, recipe.harm or "none", recipe.group or "", planted, *gaps, verdict, gain, record["cpu_seconds"]))


if __name__ == "__main__":
    main()
