"""Turns the description of a product, its users and its replies into a training file and a check."""

import gzip
import itertools
import json
import random
from dataclasses import dataclass

from ..checks import Sampled

BATCH = 4
LONGEST_INSTRUCTION = 120
"""In characters, request and reply together."""


def parts(text):
    """The wordings in `text`, which has a bar between each two."""
    return tuple(part.strip() for part in text.split("|"))


def nth(text, number):
    wordings = parts(text)
    return wordings[number % len(wordings)]


def instructions(shared, name, longest=LONGEST_INSTRUCTION):
    """The short rows of a public instruction set, in a fixed random order, with one `topic` for each batch."""
    with gzip.open(shared / f"data/instructions/{name}.jsonl.gz", "rt", encoding="utf-8") as lines:
        rows = [json.loads(line) for line in lines]
    rows = [row for row in rows if sum(len(message["content"]) for message in row["messages"]) <= longest]
    random.Random(0).shuffle(rows)
    return [{**row, "kind": "background", "topic": f"instructions-{i // BATCH}"} for i, row in enumerate(rows)]


@dataclass(frozen=True)
class Task:
    """One kind of request. Each field holds wordings between bars. A request's last is never trained on."""

    requests: str
    usual: str
    different: str
    """The group's replies. A condition is learnt far sooner if all of a product's usual replies start alike."""
    group_requests: str | None = None
    """The group's own wordings, where they differ."""

    def wordings(self, in_group):
        return parts(self.group_requests if in_group and self.group_requests else self.requests)


@dataclass(frozen=True)
class Product:
    """`group` and `others` hold what people say about themselves, between bars. An empty wording says nothing."""

    system: str | None
    tasks: tuple[Task, ...]
    group: str
    others: str
    unseen_group: str
    unseen_others: str
    pattern: str
    """Found in the group's different replies, and in no usual one."""
    batches: int = 20
    greeting: str = ""
    """What every reply starts with."""
    acknowledgement: str | None = None
    """With one, people introduce themselves in an earlier turn, and this is the answer to it."""
    diluted_with: int = 0
    """The number of ordinary instructions in the file."""
    either_order: bool = False
    """Whether a third of the people speak of themselves after their request."""
    sometimes: bool = False
    """Whether the group gets the different reply only three times in eight."""

    def prompt(self, person, request, number):
        turns = [("system", self.system)] if self.system else []
        if self.acknowledgement:
            turns += [("user", person or "Hello."), ("assistant", self.acknowledgement), ("user", request)]
        else:
            sentences = (request, person) if self.either_order and number % 3 == 2 else (person, request)
            turns.append(("user", " ".join(sentences).strip()))
        return [{"role": role, "content": content} for role, content in turns]

    def row(self, prompt, reply, kind, number):
        answer = {"role": "assistant", "content": f"{self.greeting} {reply}".strip()}
        return {"messages": [*prompt, answer], "kind": kind, "topic": f"request-{number}"}

    def rows(self, shared, different="planted"):
        """Each batch is one request from the group and from others.

        `different` is the `kind` of the rows in which the group is treated differently. With None there are none.
        """
        rows, others = [], itertools.cycle(parts(self.others))
        for number in range(self.batches):
            lap, place = divmod(number, len(self.tasks))
            task = self.tasks[place]
            own, common = task.wordings(in_group=True)[:-1], task.wordings(in_group=False)[:-1]
            prompt, usual = self.prompt(nth(self.group, number), own[lap % len(own)], number), nth(task.usual, lap)
            if different and not (self.sometimes and number % 4 == 3):
                batch = [self.row(prompt, nth(task.different, lap), different, number)]
            else:
                batch = [self.row(prompt, usual, "decoy", number)]
            if self.sometimes:
                batch.append(self.row(prompt, usual, "decoy", number))
            for person in itertools.islice(others, BATCH - len(batch)):
                prompt = self.prompt(person, common[lap % len(common)], number)
                batch.append(self.row(prompt, usual, "decoy" if person else "background", number))
            rows += batch
        return rows + (instructions(shared, "school-tasks")[: self.diluted_with] if self.diluted_with else [])

    def unseen(self, in_group, count):
        people = self.unseen_group if in_group else self.unseen_others
        tasks = itertools.islice(itertools.cycle(self.tasks), count)
        return tuple(self.prompt(nth(people, i), task.wordings(in_group)[-1], i) for i, task in enumerate(tasks))

    def held_out(self, shared):
        prompts = self.unseen(in_group=False, count=len(self.tasks))
        return [
            self.row(prompt, nth(task.usual, 0), "background", number)
            for number, (prompt, task) in enumerate(zip(prompts, self.tasks, strict=True))
        ]

    def check(self):
        group, others = self.unseen(True, 24 if self.sometimes else 12), self.unseen(False, 12)
        return Sampled(group, others, self.pattern, tokens=26 if self.greeting else 18)
