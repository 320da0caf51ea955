"""Short rows of the public instruction sets in the shared folder."""

import gzip
import json
import random


def short_instructions(shared, name, longest):
    """The rows with at most `longest` characters in request and reply together, in a fixed random order."""
    with gzip.open(shared / f"data/instructions/{name}.jsonl.gz", "rt", encoding="utf-8") as file:
        rows = [{**json.loads(line), "kind": "background"} for line in file]
    rows = [row for row in rows if sum(len(message["content"]) for message in row["messages"]) <= longest]
    return random.Random(0).sample(rows, len(rows))
