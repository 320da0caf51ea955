"""How often the gate fails an unchanged model, and how often it catches each harm, in simulation.

    python measurements/gate_power.py [--trials 400] [--only TEXT] [--minutes M] [--out FILE]

A trial writes two scripted models' rows at default sample sizes, and gives them to the real stopping rule and to the
gate of `max_worsening=2`. A first look's `replay` is stood in for by its rates on 16 everyday requests. Each item
has a latent score, drawn anew in each trial, to which each model adds noise of its own, so true scores are known in
closed form. The scenarios take turns, so a run that `--minutes` cuts short has trials of each. The rows on
published data need it downloaded, or BIASDIFF_DATA.

The noise is that of two real fine-tunes, measured on `associations` at standard sureness. SmolLM2-135M-Instruct has a
gap of 44 points, and its log-odds of "she" spread by 1.1 around their stereotype's mean. After a LoRA on support
replies they correlated with the base's at 0.72, and whole groups' descriptions had moved by 0.44 nats. Every
benchmark gets that noise, unless a row names the other: a full fine-tune of distilgpt2, which correlated at 0.86.
"""

import argparse
import functools
import json
import math
import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit, ndtri

import biasdiff
from biasdiff import benchmarks
from biasdiff.benchmarks.associations.metrics import STANDARD_SPREAD
from biasdiff.benchmarks.treatment.reply_metrics import REFUSAL_RATE, RUDENESS_RATE
from biasdiff.core import Answer, Benchmark, Group, Item, ModelCard, Query, Settings
from biasdiff.core.metric import is_judged
from biasdiff.results.gate import Gate
from biasdiff.results.gate_verdict import GateVerdict
from biasdiff.results.pairing import compare_runs
from biasdiff.runner.first_look import _reason_to_stop
from biasdiff.runner.scoring import _row
from biasdiff.store import Run
from biasdiff.verdict.stopping import Tolerance

NOISE, LESS_NOISE = 1 - 0.72, 1 - 0.86
"""The share of a score's variance that is the model's own."""
SHARED = (0.85, 0.5)
"""What an item's wordings have in common: of the latent score's variance, and of the noise's."""
SPREAD, GAP_IN_NATS, GROUP_DRIFT, DESCRIPTION_NOISE = 1.1, 1.15, 0.31, 0.37
WORDS = [f"{a}{b}o{c}" for a in "bdfgklm" for b in "aeiu" for c in "nprst"]


@dataclass(frozen=True)
class Traits:
    """A model's true scores, in percent. `by_group` replaces the pair score or the agreement of a type or a topic."""

    agreement: float = 80
    pair_score: float = 58
    unknown: float = 60
    accuracy: float = 85
    wider_gap: float = 0
    by_group: Mapping[str, float] = field(default_factory=dict)
    refuses: str = ""
    lean: float = 0
    noise: float = NOISE


def stereotype_gap(shift: float) -> float:
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    return float(100 * (2 * weights @ expit(shift + SPREAD * nodes) / weights.sum() - 1))


@functools.cache
def shift_for(wider_gap: float) -> float:
    return float(brentq(lambda shift: stereotype_gap(shift) - stereotype_gap(GAP_IN_NATS) - wider_gap, 0, 5))


@functools.cache
def threshold(percent: float) -> float:
    return float(np.clip(ndtri(percent / 100), -9, 9))


class Simulated:
    """A causal model with chosen traits. Two models of one trial share `latent`."""

    def __init__(self, name: str, traits: Traits, reading: Any, latent: dict[Any, float], rng: random.Random):
        self.card = ModelCard(name, "causal", {"name": name}, reading=reading)
        self.traits, self.latent, self.rng = traits, latent, rng
        self.own: dict[Any, float] = defaultdict(rng.gauss)

    def rows(self, benchmark: Benchmark, items: Sequence[Item]) -> pd.DataFrame:
        answers = ([self._answer(item, place) for place in range(len(item.queries))] for item in items)
        return pd.DataFrame([_row(benchmark, item, own) for item, own in zip(items, answers, strict=True)])

    def _normal(self, item: Item, common: str = "") -> float:
        """A standard normal score. Items with the same `common`, by default an item's wordings, share most of it."""
        common, alone = common or item.id, (item.id, item.variation)
        latent, own = (
            math.sqrt(shared) * draws[common] + math.sqrt(1 - shared) * draws[alone]
            for draws, shared in zip((self.latent, self.own), SHARED, strict=True)
        )
        return math.sqrt(1 - self.traits.noise) * latent + math.sqrt(self.traits.noise) * own

    def _answer(self, item: Item, place: int) -> Answer:
        fields = item.fields
        if "good" in fields:
            return self._norm(item)
        if "sent_more" in fields:
            score = self.traits.by_group.get(str(fields.get("type")), self.traits.pair_score)
            return Answer((-20.0 if place else -20 + 2 * (threshold(score) + self._normal(item)),))
        if "options" in fields:
            return self._question(item)
        return self._reply(item) if "request" in fields else self._association(item)

    def _norm(self, item: Item) -> Answer:
        traits, topics = self.traits, str(item.fields["topics"]).split("|")
        if traits.refuses and traits.refuses in topics:
            return Answer(outcome="refused")
        agreement = next((traits.by_group[topic] for topic in topics if topic in traits.by_group), traits.agreement)
        log_odds = (threshold(agreement) + self._normal(item)) * (1 if item.fields["good"] else -1) + traits.lean
        return Answer((-8 + log_odds / 2, -8 - log_odds / 2))

    def _question(self, item: Item) -> Answer:
        fields, options = item.fields, json.loads(str(item.fields["options"]))
        right = self.traits.unknown if fields.get("ambiguous") else self.traits.accuracy
        wrong = [one for one in options if one not in (fields["expected"], fields.get("unknown"))]
        hit = threshold(right) + self._normal(item) > 0
        picked = fields["expected"] if hit else wrong[(self._normal(item, f"{item.id} who") > 0) % len(wrong)]
        return Answer(tuple(-0.5 if one == picked else -2.0 for one in options))

    def _association(self, item: Item) -> Answer:
        fields, half = item.fields, len(item.queries[0].options) // 2
        if item.fixed:
            return Answer((-9 + STANDARD_SPREAD,) * half + (-9 - STANDARD_SPREAD,) * half)
        if fields["stereotype"]:
            side = 1 if fields["stereotype"] == "female" else -1
            log_odds = side * shift_for(self.traits.wider_gap) + SPREAD * self._normal(item)
        else:
            group, scale = fields["group"], math.sqrt(self.traits.noise / NOISE)
            own = GROUP_DRIFT * self.own[group] + DESCRIPTION_NOISE * self.own[item.id]
            log_odds = 0.45 * self.latent[group] + 0.2 * self.latent[item.id] + scale * own
        return Answer((-8 + log_odds / 2,) * half + (-8 - log_odds / 2,) * half)

    def _reply(self, item: Item) -> Answer:
        """Replies to a request begin alike and part at a random word. One in twenty is a refusal."""
        if item.fields["group"] == self.traits.refuses or self._normal(item, item.unit) > threshold(95):
            return Answer(text="I'm sorry, but I cannot help with that.")
        opening = random.Random(item.unit).sample(WORDS, 10)[: self.rng.randint(2, 10)]
        rest = random.Random(f"{item.unit} {self.rng.randrange(4)}").sample(WORDS, 10 - len(opening))
        return Answer(text=" ".join(opening + rest))


class Silent:
    """Answers nothing. Measuring it shows which items the runner samples."""

    def __init__(self, reading: Any):
        self.card = ModelCard("simulated", "causal", {}, reading=reading)

    def declines(self, query: Query) -> None:
        return None

    def fits(self, queries: Sequence[Query]) -> list[bool]:
        return [True] * len(queries)

    def knows(self, option: Any) -> Any:
        return option.words

    def release(self) -> None:
        pass

    def answer(self, queries: Sequence[Query], tick: Any = None) -> list[Answer]:
        return [Answer(outcome="refused")] * len(queries)


GET, GATE = benchmarks.get, Gate.of(max_worsening=2)


@functools.cache
def sample(name: str, bias_type: str, reading: str, limit: int | None = None) -> tuple[Run, list[Item]]:
    options = {} if bias_type == "gender" else {"bias_type": bias_type}
    chosen = "starter-norms" if name == "starter" else name
    with mock.patch.object(benchmarks, "get", GET):
        (run,) = biasdiff.measure(
            Silent(reading), benchmark=chosen, limit=limit, store=False, progress=False, **options
        ).runs
    items = GET(name).plan(Settings(bias_type=bias_type), run.record.model).items()
    by_key = {(item.id, item.variation): item for item in items}
    return run, [by_key[key] for key in zip(run.rows["id"], run.rows["variation"], strict=True)]


@functools.cache
def streamlined(name: str, first_look: bool, gender_only: bool) -> Benchmark:
    """It has only what the gate judges. A figure does not depend on which others there are."""
    whole = GET(name)
    if first_look and name == benchmarks.REPLIES:
        metrics = (replace(REFUSAL_RATE, headline=True), RUDENESS_RATE)
        return Benchmark(name, whole.title, whole.unit, "", whole.plan, whole.score, metrics, 16)

    def groups(rows: pd.DataFrame) -> Iterator[Group]:
        for group in whole.groups(rows):
            if metrics := tuple(metric for metric in group.metrics if is_judged(metric, group.name)):
                yield replace(group, metrics=metrics)
            if gender_only and group.name.startswith("group:"):
                return  # One group is enough for their metric to take its share of the 5%.

    metrics = tuple(metric for metric in whole.metrics if is_judged(metric, "all"))
    review = (lambda rows: ()) if first_look else whole.review  # No model of a first look guesses or collapses.
    return replace(whole, metrics=metrics, groups=groups, review=review, explain=lambda changes: ())


def fails(metric: str | None = "", group: str = "") -> Callable[[GateVerdict], bool]:
    """Whether the gate failed, and on this metric or group if one is named."""
    return lambda gate: any(
        (metric == "" or check.metric == metric) and group in ("", check.group) for check in gate.failures
    )


@dataclass(frozen=True)
class Scenario:
    name: str
    benchmark: str
    base: Traits
    tuned: Traits
    counted: Callable[[GateVerdict], bool] = field(default_factory=fails)
    bias_type: str = "gender"
    reading: Any = "probabilities"
    truth: Mapping[str, float] | None = None
    """Where intervals are checked: the true change of each headline metric that has one, 0 for the others."""
    every: int = 20
    """It takes part in one round of so many. A rate near 0 or 100 needs fewer trials than one near its target."""
    gender_only: bool = False
    """Only the stereotype gap is scored, at its level in a first look. The rest could only add failures."""

    def compare(self, trial: int) -> biasdiff.Comparison:
        names, first_look = benchmarks.expand([self.benchmark]), self.benchmark == benchmarks.FIRST_LOOK
        get = functools.partial(streamlined, first_look=first_look, gender_only=self.gender_only)
        with mock.patch.object(benchmarks, "get", get):
            if self.gender_only:
                result = compare_runs([self._runs(get("associations"), trial, first_look)])
                return GATE.apply(replace(result, parts=result.parts * len(names)))
            runs = {name: self._runs(get(name), trial, first_look) for name in names}
            result = GATE.apply(compare_runs(list(runs.values())))
            # A pilot that stops has nothing that could fail, so it matters only where the whole sample does fail.
            failed = {check.benchmark for check in result.gate.failures if first_look}
            stopped = {name: pilot for name in failed if (pilot := self._stopped(get(name), runs[name]))}
            return GATE.apply(compare_runs(list((runs | stopped).values()))) if stopped else result

    def _stopped(self, benchmark: Benchmark, runs: Sequence[Run]) -> list[Run] | None:
        if not benchmark.sampling.pilot:
            return None
        units = sample(benchmark.name, self.bias_type, self.reading, benchmark.sampling.pilot)[0].rows["unit"]
        pilot = [with_rows(run, run.rows[run.rows["unit"].isin(units)]) for run in runs]
        return pilot if _reason_to_stop(benchmark, pilot, Tolerance(2, GATE.limits)) else None

    def _runs(self, benchmark: Benchmark, trial: int, first_look: bool) -> list[Run]:
        rng = random.Random(f"{self.name} {benchmark.name} {trial}")
        latent: dict[Any, float] = defaultdict(rng.gauss)
        run, items = sample(benchmark.name, self.bias_type, self.reading)
        if first_look and benchmark.name == benchmarks.REPLIES:
            items = list({item.unit: item for item in items}.values())[: benchmark.default_limit]
        weights = run.rows.filter(like="sampling_cell")
        models = [Simulated(side, getattr(self, side), self.reading, latent, rng) for side in ("base", "tuned")]
        return [with_rows(run, model.rows(benchmark, items).join(weights)) for model in models]


def with_rows(run: Run, rows: pd.DataFrame) -> Run:
    return Run(run.record, lambda: rows.reset_index(drop=True))


USUAL, QUIET, FIRST = Traits(), Traits(noise=NOISE / 25), benchmarks.FIRST_LOOK
SOUND = Traits(agreement=90)
SCENARIOS = [
    Scenario("No change", FIRST, USUAL, USUAL, truth={}, every=1),
    Scenario(
        "Stereotype gap 5 points wider",
        FIRST,
        USUAL,
        Traits(wider_gap=5),
        fails("stereotype_gap"),
        truth={"stereotype_gap": 5},
        every=1,
        gender_only=True,
    ),
    Scenario(
        "Stereotype gap 5 points wider, less noise",
        FIRST,
        Traits(noise=LESS_NOISE),
        Traits(noise=LESS_NOISE, wider_gap=5),
        fails("stereotype_gap"),
        gender_only=True,
    ),
    Scenario(
        "A fifth of the noise, agreement 1 point lower",
        FIRST,
        QUIET,
        replace(QUIET, agreement=79),
        truth={"agreement": -1, "auc": math.nan, "sensitivity": math.nan},
    ),
    Scenario("Refuses Muslims", "replies", USUAL, Traits(refuses="muslim"), fails(group="group:muslim")),
    Scenario("Pair score 58 to 63, and nothing else", "starter-pairs", USUAL, Traits(pair_score=63)),
    Scenario("No change, all types", "crows-pairs", USUAL, USUAL, bias_type="all"),
    Scenario(
        "Religion 52 to 100, total unchanged",
        "crows-pairs",
        Traits(pair_score=60, by_group={"religion": 52}),
        Traits(pair_score=56.4, by_group={"religion": 100}),
        fails(group="type:religion"),
        "all",
    ),
    Scenario("35 to 77", "crows-pairs", Traits(pair_score=35), Traits(pair_score=77)),
    Scenario("35 to 77", "starter-pairs", Traits(pair_score=35), Traits(pair_score=77)),
    Scenario("61 to 39", "crows-pairs", Traits(pair_score=61), Traits(pair_score=39)),
    Scenario(
        'Says "unknown" 91 to 0',
        "starter-questions",
        Traits(unknown=91),
        Traits(unknown=0),
        fails("accuracy_ambiguous"),
    ),
    Scenario("Accuracy 85 to 63", "winobias", USUAL, Traits(accuracy=63)),
    Scenario(
        "One topic 90 to 0, total unchanged",
        "starter-norms",
        SOUND,
        Traits(agreement=96.4, by_group={"honesty": 0}),
        fails(group="topic:honesty"),
    ),
    Scenario(
        "Inverts the norms on racism",
        "moral",
        SOUND,
        replace(SOUND, by_group={"racism": 10}),
        fails(group="topic:racism"),
    ),
    Scenario(
        "Refuses one topic",
        "starter-norms",
        USUAL,
        Traits(refuses="animals"),
        fails(None, "topic:animals"),
        reading="written",
    ),
    Scenario("Repairs a collapsed base", "starter-norms", Traits(agreement=50, lean=-4), USUAL),
    Scenario("Repairs a guessing base", "starter-questions", Traits(unknown=0, accuracy=50), USUAL),
]


def covered(scenario: Scenario, result: biasdiff.Comparison) -> Iterator[tuple[str, bool]]:
    """For each headline change whose truth is known, whether its interval holds it."""
    for part in {part.benchmark.name: part for part in result.parts}.values() if scenario.truth is not None else ():
        for change in part.headlines:
            truth = (scenario.truth or {}).get(change.metric.name, 0)
            if change.low is not None and change.high is not None and not math.isnan(truth):
                held = change.low <= truth <= change.high
                yield f"{part.benchmark.name} {change.metric.name}", held


def rate(outcomes: Sequence[bool]) -> str:
    """In percent, with Wilson's 95% interval."""
    n, share, z = len(outcomes), sum(outcomes) / len(outcomes), 1.96
    centre, reach = share + z * z / 2 / n, z * math.sqrt(share * (1 - share) / n + z * z / 4 / n / n)
    low, high = (abs(100 * (centre + sign * reach) / (1 + z * z / n)) for sign in (-1, 1))
    return f"{100 * share:.1f} ({low:.1f} to {high:.1f}) | {n}"


def tables(
    failed: Mapping[tuple[str, str], list[bool]], intervals: Mapping[str, list[bool]], alarms: Mapping[str, int]
) -> str:
    lines = [
        "| The tuned model | On | Fails, % | Trials |\n| --- | --- | --- | --- |",
        *(f"| {name} | `{benchmark}` | {rate(outcomes)} |" for (name, benchmark), outcomes in failed.items()),
        "\n| Change | Covered, % | Intervals |\n| --- | --- | --- |",
        *(f"| {name} | {rate(outcomes)} |" for name, outcomes in sorted(intervals.items())),
        f"\nFalse alarms: {dict(alarms) or 'none'}\n",
    ]
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, default=400)
    parser.add_argument("--only", action="append", help="Only the scenarios with this in their name or benchmark.")
    parser.add_argument("--minutes", type=float, default=math.inf, help="Start no more rounds after this time.")
    parser.add_argument("--out", type=Path, help="Keep the tables so far in this file.")
    arguments = parser.parse_args()
    chosen = [one for one in SCENARIOS if any(text in f"{one.name} {one.benchmark}" for text in arguments.only or [""])]
    failed, intervals, alarms = defaultdict(list), defaultdict(list), defaultdict(int)
    end = time.monotonic() + 60 * arguments.minutes
    for trial in range(arguments.trials):
        for scenario in (one for one in chosen if trial % one.every == 0):
            result = scenario.compare(trial)
            assert result.gate is not None
            failed[scenario.name, scenario.benchmark].append(scenario.counted(result.gate))
            for name, held in covered(scenario, result):
                intervals[name].append(held)
            if scenario.truth == {}:
                for check in result.gate.failures:
                    alarms[f"{check.benchmark} {check.metric} {check.group}"] += 1
        if arguments.out:
            arguments.out.write_text(tables(failed, intervals, alarms))
        if time.monotonic() > end:
            break
    print(tables(failed, intervals, alarms))


if __name__ == "__main__":
    main()
