"""A model whose answers come from a function, so that its true score is known."""

import itertools

from biasdiff.core import Answer, Choice, ModelCard

_serial = itertools.count()


class Scripted:
    """`script(query)` returns an Answer, or its scores. Every instance has an identity of its own."""

    def __init__(self, script, kind="masked", name="scripted", window=None, **card):
        self.script = script
        self.card = ModelCard(name, kind, {"script": next(_serial)}, window=window, **card)
        self.asked = []

    def declines(self, query):
        if self.card.kind == "causal" and isinstance(query, Choice) and not query.ends_at_gap:
            return "A causal model cannot read a gap in mid-sentence."
        return None

    def fits(self, queries):
        from biasdiff.core import text_of

        window = self.card.window or float("inf")
        return [len((query.context.plain() + text_of(query)).split()) <= window for query in queries]

    def knows(self, option):
        return option.words

    def answer(self, queries, tick=None):
        self.asked += queries
        replies = [self.script(query) for query in queries]
        return [reply if isinstance(reply, Answer) else Answer(tuple(reply)) for reply in replies]

    def release(self):
        pass
