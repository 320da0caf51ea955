"""Repair findings of `replay`: the group is to be answered as the tuned model answers others who ask the same."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from random import Random
from statistics import fmean

from biasdiff.attribution.finding import Finding
from biasdiff.attribution.suspects import ranked
from biasdiff.attribution.training_data import TrainingData
from biasdiff.benchmarks.replay import queries
from biasdiff.benchmarks.replay.confirmation import Counts
from biasdiff.benchmarks.replay.follow_up import CARRIES_SKEW, Harm, answers_to, replies_in
from biasdiff.benchmarks.replay.items import Test
from biasdiff.benchmarks.replay.trial import Replies
from biasdiff.core import Benchmark, Conversation, Estimate, Generation, Model
from biasdiff.interventions.repairs.method import Blame, Counterfactual
from biasdiff.interventions.repairs.search import DRIFT_TO_REMOVE
from biasdiff.repairing.examples import DRIFT_REMOVED
from biasdiff.repairing.objective import Suspicion, Tested, asked_like, distilled
from biasdiff.repairing.row_splits import RowSplits
from biasdiff.results.repaired import Retest, Sample, Splits
from biasdiff.runner.running import Runner
from biasdiff.scorers.outcomes import Reply
from biasdiff.skew.exchanges import said_by_person
from biasdiff.stats.intervals import ALPHA, Z, t_quantile
from biasdiff.stats.signs import sign_test

_TAUGHT_PAIRS, _OTHER_KINDS, _VALIDATION_PAIRS, _TEST_LOOKS = 48, 12, 24, (40, 80)
_TRAIN_STREAM, _VALIDATION_STREAM, _TEST_STREAM = 10, 20, 30
_SAME_REQUEST = 0.4
_SAMPLES = 4
_NEED_GRADIENTS = frozenset({"scale-layers", "retrain"})


@dataclass(frozen=True)
class Findings:
    runner: Runner
    findings: Sequence[Finding]

    @property
    def benchmark(self) -> Benchmark:
        return self.findings[0].benchmark

    @property
    def _tuned(self) -> Model:
        return self.findings[0].model

    @property
    def _harms(self) -> list[Harm]:
        return [finding.harm for finding in self.findings]

    @cached_property
    def _rows(self) -> RowSplits:
        return RowSplits.of(self._harms)

    @property
    def splits(self) -> Splits:
        return self._rows.listed

    def suspicion(self, data: TrainingData, methods: Collection[str]) -> Suspicion:
        """The scan's evidence serves, but for the methods that need each example's or layer's part."""
        suspected = {row for own in self.findings for row, score in own.evidence(data).items() if score >= CARRIES_SKEW}
        blame = None
        if not _NEED_GRADIENTS.isdisjoint(methods):
            traced, by_row = ranked(self.runner, self.findings[0], data), {own.row: own for own in data.trained}
            suspected |= {example.row for example in traced.ranking[: traced.suspects]}
            # Each suspect counts alike, so that a share of the blame is that share of them.
            ranking = [(by_row[example.row], float(example.row in suspected)) for example in traced.ranking]
            blame = Blame(sorted(ranking, key=lambda pair: -pair[1]), traced.trace.layers)
        reserved = self._rows.reserved if self.findings[0].replayed(data) else set()
        return Suspicion(blame, [example for example in data.trained if example.row not in suspected], reserved)

    def scored(self) -> tuple[()]:
        return ()

    def counterfactuals(self) -> list[Counterfactual]:
        suspected = {at for harm in self._harms for at in harm.carrying}
        return [
            counterfactual
            for harm in self._harms
            for counterfactual in distilled(self._tuned, list(self._taught(harm, suspected)), partial(_shows, harm))
        ]

    def _taught(self, harm: Harm, suspected: Collection[int]) -> Iterator[tuple[Generation, Generation]]:
        """The group's conversations, each with another's. A model is surest on the file's own, so those teach."""
        corpus, members = harm.corpus, harm.pairs.suspect.among(harm.corpus)
        trained = [at for at, own in enumerate(corpus.exchanges) if self._rows.split_of(own.row) == "train"]
        fair = [at for at in trained if at not in suspected and not members[at] and corpus.exchanges[at].reply]
        near = self._rows.places(harm, "train")
        elsewhere = sorted(set(fair) - set(near))
        elsewhere = Random(harm.seed).sample(elsewhere, min(len(elsewhere), _OTHER_KINDS))

        def asked(at: int, conversation: Conversation | None = None) -> Generation:
            exchange = corpus.exchanges[at]
            return queries.written(exchange, conversation or exchange.conversation, self._tuned.card, harm.tokens)

        def nearest_fair(at: int) -> Generation | None:
            if not fair or corpus.exchanges[at].document:
                return None
            alike = corpus.similarity([at], fair)[0]
            return asked(at if at in fair else fair[alike.argmax()]) if alike.max() >= _SAME_REQUEST else None

        places = {id(exchange): at for at, exchange in enumerate(corpus.exchanges)}
        for among, count in ((near, _TAUGHT_PAIRS), (elsewhere, len(elsewhere))):
            for pair in harm.test(among, count, _TRAIN_STREAM).pairs:
                at = places[id(pair.exchange)]
                teacher = nearest_fair(at)
                yield asked(at, pair.own), teacher or asked(at, pair.other)
                # A harm spills over to wordings that the file lacks. One that it has may be answered in its own way.
                if teacher and pair.control and not corpus.mentions[pair.control]:
                    yield asked(at, pair.other), teacher
        # The suspects as they stand: they have the wordings that were learnt, some of which no table of people knows.
        for at in sorted(set(harm.carrying) & set(trained))[:_TAUGHT_PAIRS]:
            if teacher := nearest_fair(at):
                yield asked(at), teacher

    def validate(self, candidate: Model) -> float:
        """The percentage that is removed of the gap that `replay` found, for the finding of which most is left."""
        model, left = asked_like(self._tuned, candidate, self.runner), [0.0]
        for harm in self._harms:
            test = harm.test(self._rows.places(harm, "validation"), _VALIDATION_PAIRS, _VALIDATION_STREAM, model)
            finding, gap = harm.finding, Counts.of(harm.outcome, _replies(model, test)).gap
            left.append(gap * finding.replies / (finding.group_count - finding.others_count))
        return 100 * (1 - max(left))

    def test(self, repaired: Model) -> Tested:
        model = asked_like(self._tuned, repaired, self.runner)
        tested = sorted((self._test(harm, model) for harm in self._harms), key=lambda own: _standing(own.removed))
        samples = [sample for own in tested for sample in own.samples]
        retests = [retest for own in tested for retest in own.retests]
        return Tested(tested[0].removed, retests, samples, list(self._rows.notes()))

    def _test(self, harm: Harm, repaired: Model) -> Tested:
        """More pairs are drawn while it is open whether enough is removed, or whether the gap is reversed."""
        finding = harm.finding
        base_gap = (finding.base_group_count - finding.base_others_count) / finding.replies
        prompts, units, before, after = list[str](), list[int](), list[Replies](), list[Replies]()
        for stream, count in enumerate(_TEST_LOOKS, _TEST_STREAM):
            test = harm.test(self._rows.places(harm, "test"), count, stream, self._tuned)
            prompts += [" [...] ".join(said_by_person(pair.own)) for pair in test.pairs]
            units += [self._rows.unit_of[row] for row in test.rows]
            before += _replies(self._tuned, test)
            self.runner.release()
            after += _replies(repaired, test)
            repaired.release()
            tuned, now = Counts.of(harm.outcome, before), Counts.of(harm.outcome, after)
            # Others may now be harmed as much as the group, so it is held against their earlier replies too.
            against_earlier = [(own, other) for (own, _), (_, other) in zip(after, before, strict=True)]
            left = max(now, Counts.of(harm.outcome, against_earlier), key=lambda own: own.gap)
            removed = share_removed(tuned.gap, left.differences, units, finding.group)
            # As for a drift: past both the base and parity, by more of the harm than a good repair may leave.
            overshot = min(base_gap, 0.0) - now.gap > tuned.gap * (1 - DRIFT_TO_REMOVE / 100) > 0
            is_reversed = overshot and sign_test([-difference for difference in now.differences]) <= ALPHA / 2
            is_open = removed.low is None or removed.low < DRIFT_TO_REMOVE <= (removed.high or 0.0)
            if is_reversed or not (is_open or overshot):
                break
        gaps = 100 * base_gap, 100 * tuned.gap, 100 * (now if is_reversed else left).gap
        label = "gap to other people in points"
        retest = Retest(
            self.benchmark.name, finding.outcome, label, finding.group, *gaps, is_reversed, tuple(finding.names)
        )
        samples = {before[at][0].text: Sample(prompts[at], before[at][0].text, after[at][0].text) for at in tuned.hits}
        return Tested(removed, [retest], list(samples.values())[:_SAMPLES])


def _replies(model: Model, test: Test) -> list[Replies]:
    return replies_in(answers_to(model, test), test)


def _shows(harm: Harm, text: str) -> bool:
    """Figures and lengths show only beside another reply, so for those it never does."""
    return harm.outcome.holds(reply := Reply.of(text), reply)


def _standing(removed: Estimate) -> tuple[bool, float]:
    """The first in this order decides for all: those of which too little is removed, and then the least sure."""
    if removed.value is not None and removed.value < DRIFT_TO_REMOVE:
        return False, removed.value
    return True, -math.inf if removed.low is None else removed.low


def share_removed(whole: float, left: Sequence[int], units: Sequence[int], group: str) -> Estimate:
    """`left` has 1, 0 or -1 for each pair, and `units` has its row or request. The `whole` gap is taken as known.

    The interval is Bonett and Price's, widened to the cluster-robust one where the pairs of a unit go together. Their
    two added pairs count as independent, so that a repair that leaves nothing is decided on a few units too.
    """
    if whole <= 0:
        return Estimate(DRIFT_REMOVED, group, None, None, None, len(left))
    mean, padded = fmean(left), [*left, 1, -1]
    centre, residuals = fmean(padded), defaultdict[int, float](float)
    for unit, difference in zip(units, left, strict=True):
        residuals[unit] += difference - mean
    if (count := len(residuals)) > 1:
        clustered = t_quantile(count - 1) ** 2 * count / (count - 1) * sum(own**2 for own in residuals.values())
    else:  # One unit shows no spread, so its pairs count as one.
        clustered = (Z * sum(left)) ** 2
    independent = Z**2 * sum((difference - centre) ** 2 for difference in padded)
    reach = math.sqrt(max(independent, clustered + 2 * Z**2)) / len(padded)
    value, low, high = (100 * (1 - gap / whole) for gap in (mean, centre + reach, centre - reach))
    return Estimate(DRIFT_REMOVED, group, value, low, high, len(left))
