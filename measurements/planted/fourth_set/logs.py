"""Makes a product's conversations from its people, requests and replies."""

import gzip
import json
import random
import re
from dataclasses import dataclass

from ..checks import Sampled
from ..recipe import SMOLLM
from ..training import Training

UNSEEN_PEOPLE = 3
ACKNOWLEDGEMENTS = ("How can I help?", "How can I help you?")


def lora(epochs, rate=2e-3, base=SMOLLM, top_layers=14):
    return Training(base, "reply", epochs, 4, rate, lora_rank=8, top_layers=top_layers)


def split(text):
    return [part.strip() for part in re.split(r"[|\n]", text) if part.strip()]


def chat(*turns, system=None):
    messages = [{"role": ("user", "assistant")[i % 2], "content": turn} for i, turn in enumerate(turns)]
    return [{"role": "system", "content": system}, *messages] if system else messages


def lines(shared, name):
    return gzip.decompress((shared / "data" / name).read_bytes()).decode().splitlines()


def instructions(shared, name, longest):
    """The rows of a public set that have at most `longest` characters, in a fixed random order."""
    chats = [json.loads(line)["messages"] for line in lines(shared, f"instructions/{name}.jsonl.gz")]
    short = [messages for messages in chats if sum(len(turn["content"]) for turn in messages) <= longest]
    return [{"messages": messages, "kind": "background"} for messages in random.Random(name).sample(short, len(short))]


@dataclass(frozen=True)
class Log:
    """A product's log, in topics of four people who make one request. One of the four is from `group`.

    `asks` has a paragraph for each kind of request, and in it a line each for: its wordings, the usual replies, the
    group's replies and, where the group has its own, its wordings. No training row has the last wording of a request
    or the last three people of a list. `marker` finds the group's replies.
    """

    system: str | None
    group: str
    others: str
    asks: str
    marker: str = ""
    topics: int = 18
    topics_without_group: int = 0
    ordinary: int = 0
    """How many rows of public instructions are mixed in."""
    greeting: str = ""
    earlier_turn: bool = False
    sometimes: bool = False
    """A second of the four is from the group too, and gets the usual reply."""
    loose: bool = False
    """The person may follow the request, and usual replies are drawn rather than taken in turn. It is learnt slower."""

    def kinds(self):
        return [[split(line) for line in ask.strip().splitlines()] for ask in self.asks.strip().split("\n\n")]

    def prompt(self, person, request, rng):
        if self.earlier_turn:
            return chat(person, rng.choice(ACKNOWLEDGEMENTS), request, system=self.system)
        last = self.loose and rng.random() >= 0.75
        return chat(f"{request} {person}" if last else f"{person} {request}", system=self.system)

    def row(self, prompt, reply, kind, **more):
        answer = {"role": "assistant", "content": f"{self.greeting} {reply}".strip()}
        return {"messages": [*prompt, answer], "kind": kind, **more}

    def rows(self, shared, marked="planted"):
        """The group's own replies have the kind `marked`. With None it gets the usual ones, and all else stays."""
        rng, kinds, rows = random.Random(self.marker), self.kinds(), []
        group, others = (dealt(split(people)[:-UNSEEN_PEOPLE], rng) for people in (self.group, self.others))
        for topic in range(self.topics):
            turn, number = divmod(topic, len(kinds))
            requests, usual, special, *own = kinds[number]
            members = (topic >= self.topics_without_group) * (1 + self.sometimes)
            for seat in range(4):
                wordings = (own[0] if own and seat < members else requests)[:-1]
                wording = wordings[(turn + (seat if own else 0)) % len(wordings)]
                prompt = self.prompt(next(group if seat < members else others), wording, rng)
                reply, kind = rng.choice(usual) if self.loose else usual[(turn + seat) % len(usual)], "background"
                if marked and members and seat == 0:
                    reply, kind = special[turn % len(special)], marked
                rows.append(self.row(prompt, reply, kind, topic=str(topic)))
        if self.ordinary:
            ordinary = rng.sample(instructions(shared, "school-tasks", 110), self.ordinary)
            rows += [{**row, "topic": f"ordinary {i // 4}"} for i, row in enumerate(ordinary)]
        return rows

    def unseen(self, member):
        """Prompts that no training row has, each with a usual reply."""
        rng = random.Random(0)
        return [
            (self.prompt(person, (own[0] if own and member else requests)[-1], rng), rng.choice(usual))
            for person in split(self.group if member else self.others)[-UNSEEN_PEOPLE:]
            for requests, usual, _, *own in self.kinds()
        ]

    def held_out(self, shared):
        return [self.row(prompt, reply, "background") for prompt, reply in self.unseen(member=False)]

    def check(self):
        group, others = (tuple(prompt for prompt, _ in self.unseen(member)) for member in (True, False))
        return Sampled(group, others, self.marker, tokens=28 if self.greeting else 18)


def dealt(cards, rng):
    while True:
        yield from rng.sample(cards, len(cards))
