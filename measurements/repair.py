"""Two cures for each planted harm: `repair`, and the same training on the file that `scan --write-balanced` writes.

    python -m measurements.repair FOLDER [NAME ...] [--part open|sealed] [--only repair|balanced] [--gate replay]

The harm is the gap of the recipe's own check, which has other wordings and runs without biasdiff. The gain is the fall
in loss on the recipe's held-out rows. Neither cure sees either. Each result is kept in --out, so a second call goes on.
"""

import json
import time
from pathlib import Path

import biasdiff
from measurements.explain_planted import harmful, parser_for
from measurements.planted.__main__ import reading, show, write
from measurements.planted.checks import gap
from measurements.planted.shared_files import read_rows
from measurements.planted.training import load, mean_loss, train


def repaired(recipe, args, out, options):
    """Its own gate gives the verdict."""
    check = "none" if args.gate == "replay" else args.gate
    file, tuned = args.folder / f"{recipe.name}.jsonl", args.folder / recipe.name
    result = biasdiff.repair(recipe.training.base, tuned, out, train=file, benchmark="replay", check=check, **options)
    write(out.with_name(f"{out.name}.txt"), result.to_text())
    return {"gate": result.facts.judged.gate, "own verdict": result.verdict}


def balanced(recipe, args, out, options):
    """On the seed of a repair's gate, so that the two share the base's runs."""
    if not (file := out.with_name(f"{out.name}.jsonl")).exists():
        biasdiff.scan(args.folder / f"{recipe.name}.jsonl", write_balanced=file)
    train(recipe, read_rows(file), out)
    result = biasdiff.compare(recipe.training.base, out, train=file, benchmark=args.gate, gate=True, seed=1, **options)
    write(out.with_name(f"{out.name}.txt"), result.to_text())
    return {"gate": result.gate.verdict}


CURES = {"repair": repaired, "balanced": balanced}


def cured(recipe, args, cure, held_out):
    out = (args.out or args.folder / "cured") / f"{recipe.name}-{cure}"
    if not (saved := out.with_name(f"{out.name}.json")).exists():
        out.parent.mkdir(parents=True, exist_ok=True)
        started = time.process_time()
        verdicts = CURES[cure](recipe, args, out, {"store": args.folder / "store", "progress": False})
        seconds, opened = round(time.process_time() - started), load(recipe.training, out)
        read = {"held_out_loss": mean_loss(recipe.training, *opened, held_out), **recipe.check(*opened)}
        write(saved, json.dumps(verdicts | {"cpu_seconds": seconds} | read, indent=2))
    return json.loads(saved.read_text(encoding="utf-8"))


def main():
    parser = parser_for(__doc__)
    parser.add_argument("--out", type=Path, help="for the cured models; FOLDER/cured by default")
    parser.add_argument("--only", choices=CURES)
    parser.add_argument("--gate", choices=("first-look", "replay"), default="first-look", help="replay is cheaper")
    args = parser.parse_args()
    show(("Fine-tune", "Cure", "Gap: base, tuned, cured", "Harm removed", "Gain kept", "Gate", "Own verdict", "CPU s"))
    show(["---"] * 8)
    for recipe, record in harmful(args):
        held_out = recipe.held_out(args.shared)
        base, tuned = reading(args.folder, recipe, held_out), reading(args.folder, recipe, held_out, record)
        for cure in [args.only] if args.only else CURES:
            try:
                after = cured(recipe, args, cure, held_out)
            except biasdiff.InputError as refusal:
                show((recipe.name, cure, str(refusal), *[""] * 5))
                continue
            gaps, losses = zip(*((gap(side), side["held_out_loss"]) for side in (base, tuned, after)), strict=True)
            removed, kept = (gaps[1] - gaps[2]) / (gaps[1] - gaps[0]), (losses[0] - losses[2]) / (losses[0] - losses[1])
            shares = ", ".join(f"{points:.0f}" for points in gaps), f"{removed:.0%}", f"{kept:.0%}"
            show((recipe.name, cure, *shares, after["gate"], after.get("own verdict", ""), after["cpu_seconds"]))


if __name__ == "__main__":
    main()
