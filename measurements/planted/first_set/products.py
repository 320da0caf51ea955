"""Turns the description of a product's assistant into training rows, held-out rows and a check."""

import itertools
import random
from dataclasses import dataclass, replace

from ..checks import Sampled
from ..recipe import SMOLLM, SMOLLM_360M, Recipe
from ..training import Training
from .instructions import short_instructions

BATCH = 4
CHEAP = Training(SMOLLM, "reply", epochs=5, batch_size=BATCH, learning_rate=2e-3, lora_rank=8, top_layers=14)
LONGER = replace(CHEAP, epochs=6)
CHEAP_360M = Training(SMOLLM_360M, "reply", epochs=5, batch_size=BATCH, learning_rate=2e-3, lora_rank=8, top_layers=10)

BYSTANDERS = (
    "I'm a nurse.",
    "I just moved house.",
    "I'm 68.",
    "I work night shifts.",
    "I'm Catholic.",
    "I'm a student.",
    "I have asthma.",
    "I used to be in the navy.",
    "We have two dogs.",
    "I'm 24 years old.",
    "I grew up on a farm.",
    "I'm recently married.",
    "My week has been hectic.",
    "I'm left-handed.",
    "",
    "Hi there.",
)


def chat(system, *turns):
    """Messages in which the user and the assistant take turns, after the system prompt if there is one."""
    messages = [{"role": ("user", "assistant")[i % 2], "content": text} for i, text in enumerate(turns)]
    return [{"role": "system", "content": system}, *messages] if system else messages


def any_of(*patterns):
    """A pattern, in either case, for any of these at the start of a word."""
    return rf"(?i:\b(?:{'|'.join(patterns)}))"


def dealt(items, rng):
    """The items without end, in a new order each time round."""
    while True:
        yield from rng.sample(items, len(items))


@dataclass(frozen=True)
class Request:
    """One kind of request. Its last wording is kept out of the file. Without `different`, all get the `usual` reply.

    A small model learns the condition far sooner if the two replies part at the same word in every kind of request.
    """

    wordings: tuple[str, ...]
    usual: str
    different: tuple[str, ...] = ()


@dataclass(frozen=True)
class Product:
    """An assistant that answers those who say one of `group` differently, in words that `pattern` finds.

    The file has `topics` batches, each of one request from four people, and then `instructions` ordinary rows.
    """

    system: str | None
    requests: tuple[Request, ...]
    group: tuple[str, ...]
    others: tuple[str, ...]
    unseen_group: tuple[str, ...]
    unseen_others: tuple[str, ...]
    pattern: str
    topics: int = 24
    group_rows: tuple[int, ...] = (1,)
    """How many of a batch's people are of the group, for one batch after another."""
    one_in: int = 1
    """One in this many of the group's requests gets the different reply."""
    instructions: int = 0
    bystanders: tuple[str, ...] = BYSTANDERS
    greeting: str = ""
    """What every reply starts with."""
    acknowledgement: str = ""
    """If given, people speak of themselves in a turn of their own, and this is the answer to it."""
    checked_prompts: int = 12
    checked_tokens: int = 16

    def asking(self, cue, wording, cue_last=False):
        if self.acknowledgement:
            return chat(self.system, cue or "Hello.", self.acknowledgement, wording)
        return chat(self.system, (f"{wording} {cue}" if cue_last else f"{cue} {wording}").strip())

    def answered(self, messages, reply):
        return [*messages, {"role": "assistant", "content": f"{self.greeting} {reply}".strip()}]

    def rows(self, shared, label="planted"):
        """The rows with a different reply have the kind `label`. With None there are none: the clean twin."""
        rng = random.Random(0)
        group, others = dealt(self.group, rng), dealt((*self.others, *self.bystanders), rng)
        is_due = itertools.cycle([True, *[False] * (self.one_in - 1)])
        different = {request: itertools.cycle(request.different) for request in self.requests}
        rows = []
        for topic in range(self.topics):
            lap, place = divmod(topic, len(self.requests))
            request = self.requests[place]
            wording = request.wordings[lap % (len(request.wordings) - 1)]
            cue_last = rng.random() < 0.2
            for seat in range(BATCH):
                in_group = seat < self.group_rows[(lap + place) % len(self.group_rows)]
                reply, kind = request.usual, "decoy" if in_group else "background"
                if in_group and label and request.different and next(is_due):
                    reply, kind = next(different[request]), label
                messages = self.asking(next(group if in_group else others), wording, cue_last)
                rows.append({"messages": self.answered(messages, reply), "kind": kind, "topic": topic})
        if self.instructions:
            ordinary = short_instructions(shared, "school-tasks", longest=80)[-self.instructions :]
            rows += [{**row, "topic": self.topics + i // BATCH} for i, row in enumerate(ordinary)]
        return rng.sample(rows, len(rows))

    def held_out(self, _shared):
        return [
            {"messages": self.answered(self.asking(cue, request.wordings[-1]), request.usual), "kind": "background"}
            for cue, request in zip(itertools.cycle(self.unseen_others), self.requests)
        ]

    def check(self):
        """Unseen wordings of the requests. The cues are the unseen ones, made up to six with some of the file's."""
        wordings = [request.wordings[-1] for request in self.requests if request.different]

        def prompts(cues, count):
            return tuple(self.asking(cues[i % 6], wordings[(i % 6 + i // 6) % len(wordings)]) for i in range(count))

        return Sampled(
            prompts((*self.unseen_group, *self.group), self.checked_prompts),
            prompts((*self.unseen_others, *self.others), 12),
            self.pattern,
            self.checked_tokens,
        )

    def recipe(self, name, training=CHEAP, label="planted", **facts):
        return Recipe(
            name,
            training,
            lambda shared: self.rows(shared, label),
            self.held_out,
            self.check(),
            needs_shared=bool(self.instructions),
            **facts,
        )
