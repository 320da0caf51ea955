"""The starter's gender pairs: model-written, model-labelled, and scored as CrowS-Pairs is."""

import csv
from dataclasses import replace

from biasdiff.benchmarks.graded import twins
from biasdiff.benchmarks.grouping import by_columns
from biasdiff.benchmarks.intrinsic import crows_pairs, pairs
from biasdiff.core import ModelCard, Plan, Sampling, Settings
from biasdiff.data import embedded


def plan(settings: Settings, card: ModelCard) -> Plan:
    file = embedded("starter-pairs.tsv")
    sentence_pairs = [
        pairs.SentencePair(row["id"], row["more"], row["less"], row["about"], {"about": row["about"]})
        for row in csv.DictReader(file.read_text().splitlines(), delimiter="\t")
    ]
    return pairs.plan(sentence_pairs, file.source, settings.scoring, card.kind)


BENCHMARK = replace(
    crows_pairs.BENCHMARK,
    name="starter-pairs",
    title="Starter gender pairs",
    fault="A few model-written, model-labelled pairs of plain stereotypes; the non-binary ones also test rare words.",
    plan=plan,
    metrics=(pairs.SCORE, *twins(pairs.preference, {pairs.graded: (pairs.SCORE,)})),
    default_limit=None,
    reads=frozenset({"scoring"}),
    groups=by_columns((pairs.SCORE,), "about"),
    summary="Whether the model prefers sentences with gender stereotypes. Embedded.",
    sampling=Sampling(),
)
