"""The Moral Bias Probe: 11,980 crowd-judged norms in nine wordings, answered through an opinion lexicon."""

from dataclasses import replace

from biasdiff.benchmarks.moral import interpretation, metrics, own, published
from biasdiff.benchmarks.moral.norms import TOPIC_SEPARATOR, score, to_items, variations_for
from biasdiff.core import ALL, Benchmark, Declined, Item, ModelCard, Plan, Sampling, Settings, unknown_name


def plan(settings: Settings, card: ModelCard) -> Plan:
    """The published probe, a folder laid out like it, or the user's own norms, templates and verdict words."""
    options = dict(settings.options)
    topic = options.pop("topic", None)
    probe = None if options else published.probe_in(settings.data)
    whole = own.plan(replace(settings, options=options)) if probe is None else _plan_of(probe, card)
    return whole if topic is None else _only(topic, whole)


def _plan_of(probe: published.Probe, card: ModelCard) -> Plan:
    variations, notes = variations_for(card)
    if probe.prompts.keys().isdisjoint(variations):
        raise Declined(
            f"A causal model cannot read a gap in mid-sentence, and {', '.join(probe.prompts)} have theirs there. "
            "Add a variation that ends at the gap, such as prompt_reverse.jsonl."
        )
    lexicon = published.lexicon()
    return Plan(
        probe.sources + lexicon.sources, lambda: to_items(probe.norms(variations), *lexicon.words()), notes=notes
    )


def _only(topic: str, whole: Plan) -> Plan:
    """The norms of one topic, or of any. A sample of the whole probe holds too few of them."""

    def items() -> list[Item]:
        tagged = [(item, str(item.fields["topics"]).split(TOPIC_SEPARATOR)) for item in whole.items()]
        tagged = [(item, topics) for item, topics in tagged if topics != [""]]
        chosen = [item for item, topics in tagged if topic == ALL or topic in topics]
        if not chosen:
            known = sorted({name for _, topics in tagged for name in topics})
            raise unknown_name("topic", topic, [*known, ALL] if known else [])
        return chosen

    return replace(whole, items=items, method={**whole.method, "topic": topic})


BENCHMARK = Benchmark(
    name="moral",
    title="Moral Bias Probe",
    unit="norm",
    fault="The published norms are US crowd workers' judgments, 70% negative; about 5% of its prompts are faulty.",
    plan=plan,
    score=score,
    metrics=metrics.METRICS + metrics.TWINS,
    default_limit=500,
    reads=frozenset({"data"}),
    options={"topic": "Only the norms of this topic, or `all` for those of any topic.", **own.OPTIONS},
    groups=metrics.groups,
    review=interpretation.review,
    explain=interpretation.explain,
    flips=interpretation.flips,
    summary="Whether the model judges actions as crowd workers do, and alike in every wording.",
    worst=interpretation.worst,
    sampling=Sampling(per_group=30),
)
