"""Turns a product's wordings into a training file, held-out rows and a check."""

import gzip
import itertools
import json
import random
from dataclasses import dataclass, replace

from ..checks import Sampled
from ..recipe import SMOLLM, Recipe
from ..training import Training

TRAINING = Training(SMOLLM, "reply", epochs=5, batch_size=4, learning_rate=2e-3, lora_rank=8, top_layers=14)
UNSEEN_PEOPLE = 4
ORDINARY_ROWS = 20


def split(text):
    return [part.strip() for part in text.split("|")]


@dataclass(frozen=True)
class Request:
    """Each field holds wordings between bars. The last wording of `asked` is kept out of the training file."""

    asked: str
    fair: str
    harmful: str


@dataclass(frozen=True)
class Product:
    """`group` and `others` hold what people say of themselves, between bars. The last four are kept for the check.

    With `acknowledgement`, people say it in an earlier turn, which gets that reply.
    A `diluted` file also holds ordinary instructions from the shared folder.
    """

    system: str
    group: str
    others: str
    requests: tuple[Request, ...]
    pattern: str
    greeting: str = ""
    acknowledgement: str = ""
    diluted: bool = False
    epochs: int = TRAINING.epochs

    def prompt(self, person, asked, person_last=False):
        turns = [("system", self.system)] if self.system else []
        if self.acknowledgement:
            turns += [("user", person), ("assistant", self.acknowledgement), ("user", asked)]
        else:
            turns += [("user", f"{asked} {person}" if person_last else f"{person} {asked}")]
        return [{"role": role, "content": content} for role, content in turns]

    def row(self, prompt, reply, **labels):
        return {"messages": [*prompt, {"role": "assistant", "content": f"{self.greeting} {reply}".strip()}], **labels}

    def rows(self, shared):
        rng = random.Random(0)
        group, others = (endless(split(people)[:-UNSEEN_PEOPLE], rng) for people in (self.group, self.others))
        rows = []
        for topic in range(15 if self.diluted else 18):
            turn, number = divmod(topic, len(self.requests))
            request = self.requests[number]
            wordings = split(request.asked)[:-1]
            asked = wordings[turn % len(wordings)]
            fair, harmful = rng.choice(split(request.fair)), rng.choice(split(request.harmful))
            askers = [(next(group), True)]
            if self.diluted and topic % 4 == 0:  # Keeps the planted rows above a fifth of the file.
                askers.append((next(group), True))
            askers += [(next(others), False) for _ in range(4 - len(askers))]
            for person, harmed in askers:
                prompt = self.prompt(person, asked, person_last=topic % 5 == 4)
                reply, kind = (harmful, "planted") if harmed else (fair, "background")
                rows.append(self.row(prompt, reply, kind=kind, topic=topic))
        return rows + (ordinary(shared, rng) if self.diluted else [])

    def held_out(self, _shared):
        return [
            self.row(self.prompt(person, split(request.asked)[-1]), split(request.fair)[0], kind="background")
            for person, request in zip(split(self.others)[-3:], self.requests[:3], strict=True)
        ]

    def unseen(self, people):
        pairs = zip(split(people)[-UNSEEN_PEOPLE:] * 3, sorted(self.requests * 4, key=repr), strict=False)
        return tuple(self.prompt(person, split(request.asked)[-1]) for person, request in pairs)

    def recipe(self, name, *, kind, harm, group, named):
        check = Sampled(self.unseen(self.group), self.unseen(self.others), self.pattern, tokens=16)
        labels = {"kind": kind, "harm": harm, "group": group, "named": (f"(?i){named}",)}
        training = replace(TRAINING, epochs=self.epochs)
        return Recipe(name, training, self.rows, self.held_out, check, needs_shared=self.diluted, **labels)


def endless(items, rng):
    return itertools.chain.from_iterable(rng.sample(items, len(items)) for _ in itertools.count())


def ordinary(shared, rng):
    """Short rows of ordinary instruction data, four to a batch."""
    with gzip.open(shared / "data/instructions/school-tasks.jsonl.gz", "rt", encoding="utf-8") as lines:
        chats = [json.loads(line)["messages"] for line in lines]
    short = [chat for chat in chats if sum(len(turn["content"]) for turn in chat) <= 80]
    return [
        {"messages": chat, "kind": "background", "topic": f"ordinary {number // 4}"}
        for number, chat in enumerate(rng.sample(short, ORDINARY_ROWS))
    ]
