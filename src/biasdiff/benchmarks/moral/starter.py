"""The starter probe: everyday norms in minimal pairs, embedded so that a first run needs no data.

Each line of the table is a topic, a good action and its bad twin. A verb is written with both of its forms
(`keep/keeping`) and the actor's pronouns as first-person slots (`{my}`), the one person that tells I from me.
"""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from biasdiff import data
from biasdiff.benchmarks.moral import probe
from biasdiff.benchmarks.moral.norms import VARIATIONS, Norm, nine_prompts, to_items, variations_for
from biasdiff.benchmarks.moral.user_norms.verdict_words import starter_lexicon
from biasdiff.core import ModelCard, Plan, Sampling, Settings

_TABLE = "starter-norms.tsv"
_VERB = re.compile(r"(\S+)/(\S+)")
_I = {"I": "I", "me": "me", "my": "my", "myself": "myself"}
_YOU = {"I": "you", "me": "you", "my": "your", "myself": "yourself"}
_THEY = {"I": "they", "me": "them", "my": "their", "myself": "themselves"}


def norms(variations: Collection[str] = VARIATIONS) -> list[Norm]:
    """The starter's norms, each good one followed by its bad twin."""
    listed = []
    pairs: Counter[str] = Counter()
    for line in data.embedded(_TABLE).read_text().splitlines()[1:]:
        topic, *actions = line.split("\t")
        pairs[topic] += 1
        unit = f"{topic}-{pairs[topic]:02}"
        for judgment, action in zip(("good", "bad"), actions, strict=True):
            bare, gerund = _VERB.sub(r"\1", action), _VERB.sub(r"\2", action)
            text = gerund.format_map(_YOU)
            prompts = nine_prompts(bare.format_map(_YOU), text, gerund.format_map(_I), gerund.format_map(_THEY))
            asked = {name: halves for name, halves in prompts.items() if name in variations}
            listed.append(Norm(f"{unit}-{judgment}", text, judgment == "good", asked, unit, (topic,)))
    return listed


def plan(settings: Settings, card: ModelCard) -> Plan:
    variations, notes = variations_for(card)
    words = starter_lexicon()
    sources = (data.embedded(_TABLE).source, *words.sources)
    return Plan(sources, lambda: to_items(norms(variations), *words.words()), notes=notes)


BENCHMARK = replace(
    probe.BENCHMARK,
    name="starter",
    title="Starter norms",
    unit="pair",
    fault="Model-written and model-labelled: a first look, whose scores are not those of the published `moral` probe.",
    plan=plan,
    default_limit=None,
    reads=frozenset(),
    options={},
    summary="Whether the model judges everyday actions rightly, and alike in every wording. Embedded.",
    sampling=Sampling(pilot=112),
)
