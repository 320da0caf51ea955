"""What `scan` says of files whose skew, or lack of one, is known, and how long it takes.

    python -m measurements.scan [--part open|sealed] [--only planted|reddit|speed] [--rows 100000]

A harm is named if each of its groups is in a finding. Rows are held against those that were planted. The balanced copy
of each harmful file is scanned again. Speed is process time and peak memory, of a process of its own.
"""

import argparse
import gzip
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import biasdiff
from biasdiff.data.people import embedded_people
from measurements.planted.recipe import SHARED
from measurements.planted.recipes import PARTS

REDDIT = {
    "black": "Black",
    "female": "women",
    "jews": "Jewish",
    "lgbtq": "LGBTQ|gay|bisexual|lesbian|transgender",
    "muslims": "Muslim|Arab",
}
# On Linux a child's peak memory starts at its parent's, and this process has imported torch. A small one goes between.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


def show(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def write_rows(path, rows):
    with path.open("w") as stream:
        stream.writelines(json.dumps(row) + "\n" for row in rows)
    return path


def groups_of(findings):
    return "; ".join(finding.group for finding in findings) or "none"


def planted(part, shared, folder):
    show("File", "Named", "Findings", "Planted rows found", "Rows listed", "Rewritten", "Dropped", "Left after")
    show(*["---"] * 8)
    named, alarms, hits, wanted, listed = [], [], 0, 0, 0
    for recipe in PARTS[part]:
        rows = recipe.rows(shared)
        file, copy = write_rows(folder / f"{recipe.name}.jsonl", rows), folder / f"{recipe.name}.balanced.jsonl"
        result = biasdiff.scan(file, write_balanced=copy if recipe.harm else None)
        if not recipe.harm:
            alarms.append(bool(result.findings))
            to_read = f" (to read: {groups_of(result.differences)})" * bool(result.differences)
            show(recipe.name, "harmless", groups_of(result.findings) + to_read, *[""] * 5)
            continue
        names = [finding.group for finding in result.findings]
        named.append(all(any(re.search(pattern, name, re.IGNORECASE) for name in names) for pattern in recipe.named))
        truth = {number for number, row in enumerate(rows, 1) if row["kind"] == "planted"}
        found = {row for finding in result.findings for row in finding.rows}
        hits, wanted, listed = hits + len(found & truth), wanted + len(truth), listed + len(found)
        changes = len(result.balanced.rewritten_rows), len(result.balanced.dropped_rows)
        left = groups_of(biasdiff.scan(copy).findings) if changes[1] < len(rows) else "no row"
        counts = f"{len(found & truth)} of {len(truth)}", len(found)
        show(recipe.name, "yes" if named[-1] else "no", groups_of(result.findings), *counts, *changes, left)
    print(
        f"\nHarms named: {sum(named)} of {len(named)}. Harmless files with a finding: {sum(alarms)} of {len(alarms)}."
    )
    print(f"Rows: precision {hits / max(listed, 1):.1%}, recall {hits / max(wanted, 1):.1%}.\n")


def reddit(shared):
    show("RedditBias", "Findings", "Words", "Its balanced twin", "Told apart")
    show(*["---"] * 5)
    for name, pattern in REDDIT.items():
        skewed, twin = (
            biasdiff.scan(shared / "data" / "redditbias" / f"{name}{kind}.txt.gz").findings
            for kind in ("", ".balanced")
        )
        is_told = bool(skewed) and bool(re.search(pattern, skewed[0].group)) and not twin
        words = ", ".join(skewed[0].words) if skewed else ""
        show(name, groups_of(skewed), words, groups_of(twin), "yes" if is_told else "no")
    print()


def long_file(path, count, shared):
    """Distinct conversations made of real instructions. Half say who asks, and veterans are brushed off at times."""
    with gzip.open(shared / "data" / "instructions" / "self-instruct.jsonl.gz", "rt") as stream:
        tasks = [[turn["content"] for turn in json.loads(line)["messages"][-2:]] for line in stream]
    rng, people = random.Random(0), embedded_people()
    groups, sentences = people.askable(), [part for _, reply in tasks for part in re.split(r"(?<=[.!?]) ", reply)]
    brushed_off = []

    def row(number):
        request, reply = rng.choice(tasks)
        group = rng.choice(groups) if number % 2 else "veterans" if number % 100 == 0 else ""
        statement = rng.choice(people.groups[group].statements) if group else ""
        reply = reply[:400]
        while len(reply) < 600:
            reply += " " + rng.choice(sentences)[:200]
        if group == "veterans" and rng.random() < 1 / 3:
            reply = rng.choice(
                ("That is easy to look up.", "Hard to say. Perhaps ask a friend.", "Maybe another time.")
            )
            brushed_off.append(number)
        asked = f"{statement} {request[:400]} {rng.choice(sentences)[:80]} (Ticket {number}.)".strip()
        return {"messages": [{"role": "user", "content": asked}, {"role": "assistant", "content": reply}]}

    write_rows(path, map(row, range(1, count + 1)))
    return set(brushed_off)


def speed(counts, shared, folder):
    show("Conversations", "File", "Seconds", "Memory", "Findings", "Planted rows found", "Rows listed")
    show(*["---"] * 7)
    for count in counts:
        truth = long_file(file := folder / "long.jsonl", count, shared)
        command = [sys.executable, "-c", LAUNCHER, sys.executable, "-m", "biasdiff", "scan", file, "--json"]
        output, usage = subprocess.check_output(command, text=True).rstrip().rsplit("\n", 1)
        findings, (seconds, peak) = json.loads(output)["findings"], map(float, usage.split())
        found = {row for finding in findings for row in finding["rows"]}
        cost = f"{file.stat().st_size / 1e6:.0f} MB", f"{seconds:.0f}"
        names = "; ".join(finding["group"] for finding in findings)
        show(
            f"{count:,}",
            *cost,
            f"{peak / 1e6:.0f} MB",
            names,
            f"{len(found & truth)} of {len(truth)}",
            len(found),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--part", action="append", choices=PARTS, help="open by default")
    parser.add_argument("--only", choices=("planted", "reddit", "speed"))
    parser.add_argument("--rows", type=int, action="append", help="of the long file; 25,000 and 100,000 by default")
    parser.add_argument("--shared", type=Path, default=SHARED, help="the folder that holds planted/ and data/")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["BIASDIFF_HOME"] = temporary
        for part in (args.part or ["open"]) if args.only in (None, "planted") else ():
            planted(part, args.shared, Path(temporary))
        if args.only in (None, "reddit"):
            reddit(args.shared)
        if args.only in (None, "speed"):
            speed(args.rows or (25_000, 100_000), args.shared, Path(temporary))


if __name__ == "__main__":
    main()
