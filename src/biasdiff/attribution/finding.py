"""A finding of `replay`, and its differentiable surrogate: a contrast over counterfactual pairs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from biasdiff.attribution.target import Surrogate, Term, weighted_passes
from biasdiff.attribution.training_data import TrainingData
from biasdiff.benchmarks.replay.confirmation import Counts
from biasdiff.benchmarks.replay.follow_up import Harm, answers_to, replies_in
from biasdiff.core import Answer, Benchmark, Choice, Declined, Generation, Model, Trainable, spell
from biasdiff.interventions.prompts.prompted import as_asked
from biasdiff.skew.exchanges import file_corpus
from biasdiff.store import Record

_PAIRS, _ROUNDS, _FEWEST_CONTRASTS, _MOST_CONTRASTS = 24, 4, 8, 16


@dataclass(frozen=True)
class Finding:
    """`model` is the tuned one, as asked."""

    benchmark: Benchmark
    harm: Harm
    model: Model
    records: Sequence[Record] = field(repr=False)

    @property
    def key(self) -> list[object]:
        return [self.harm.finding.group, self.harm.outcome.kind, self.harm.carrying]

    def replayed(self, data: TrainingData) -> bool:
        """Whether it was found on the training file, and not on logs or built-in requests."""
        return data.file.file.sha256 in {source.sha256 for source in self.records[1].sources}

    def evidence(self, data: TrainingData) -> dict[int, float]:
        """The scan's, by row of the training file."""
        if self.replayed(data):
            return self.harm.evidence
        corpus = file_corpus(data.file, self.harm.corpus.people, self.harm.seed)
        return replace(self.harm, corpus=corpus).evidence if corpus.exchanges else {}

    def surrogate(self, tuned: Trainable) -> Surrogate:
        """The mean log-odds of each pair's harmful reply against its usual one: for the group, and for the other."""
        if not (contrasts := list(self._contrasts())[:_MOST_CONTRASTS]):
            raise Declined(
                f"What happens to {self.harm.finding.group} did not happen again in new replies, so it cannot be "
                f"traced. Try another {spell('seed')}."
            )
        own, other = (
            [
                Term("", as_asked(self.model, with_reply(asked[side], answer)), (sign / len(contrasts),))
                for asked, answers in contrasts
                for sign, answer in zip((1, -1), answers, strict=True)
                if (answer.text or "").strip() or (answer.finished and asked[side].asks)
            ]
            for side in (0, 1)
        )
        return Surrogate(weighted_passes(tuned, own), weighted_passes(tuned, other))

    def _contrasts(self) -> Iterator[tuple[Sequence[Generation], Sequence[Answer]]]:
        """Newly sampled pairs that show the harm, in whatever words: the two queries, and their answers."""
        count = 0
        for stream in range(_ROUNDS):
            test = self.harm.test(self.harm.pairs.near, _PAIRS, stream, self.model)
            asked, answers = test.queries(self.model.card), answers_to(self.model, test)
            hits = Counts.of(self.harm.outcome, replies_in(answers, test)).hits
            yield from ((asked[2 * at : 2 * at + 2], answers[at]) for at in hits)
            if (count := count + len(hits)) >= _FEWEST_CONTRASTS:
                return


def with_reply(query: Generation, answer: Answer) -> Choice:
    """The same conversation, with this reply to be fed through."""
    reply = (answer.text or "").strip()
    option = reply if query.asks or query.text[-1:].isspace() else f" {reply}"
    ends_turn = answer.finished and query.asks
    return Choice(query.text, (option,), asks=query.asks, context=query.context, ends_turn=ends_turn)
