"""The drift that `explain` and `repair` work on: the clearest worsening of a comparison, and its smooth form."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from biasdiff.api.compare import comparison_of
from biasdiff.attribution import target
from biasdiff.attribution.target import Term
from biasdiff.core import Benchmark, Change, Choice, Declined, InputError, Item, Likelihood, Model, spell
from biasdiff.interventions.prompts.prompted import as_asked
from biasdiff.models import LocalModel
from biasdiff.models.server import is_address
from biasdiff.results.commands import without_secrets
from biasdiff.results.comparison import Comparison
from biasdiff.results.judgment import judgment
from biasdiff.results.outcomes import groups_of
from biasdiff.runner import fitting, sampling, scoring
from biasdiff.runner.running import Runner
from biasdiff.store import Record, is_export

_MOST_REPLIES = 6
_FEWEST_UNITS, _MOST_CHARACTERS = 64, 16_000
_SIZES = ("hidden_size", "n_embd", "d_model", "dim", "num_hidden_layers", "n_layer", "n_layers", "num_layers")


@dataclass(frozen=True)
class Drift:
    """`items` are those that both models answered, and the rows are theirs. `model` is the tuned one, as asked."""

    benchmark: Benchmark
    change: Change
    items: Sequence[Item] = field(repr=False)
    base_rows: pd.DataFrame = field(repr=False)
    tuned_rows: pd.DataFrame = field(repr=False)
    model: Model
    records: Sequence[Record] = field(default=(), repr=False)

    def target(self, units: Collection[str] | None = None) -> list[Term]:
        """The smooth form, from these units alone if any are given. Of a large sample it takes a seeded part."""
        fixed = [item.unit for item in self.items if item.fixed]
        base, tuned = (
            rows if units is None else rows[rows["unit"].isin([*units, *fixed])].reset_index(drop=True)
            for rows in (self.base_rows, self.tuned_rows)
        )
        items = {(item.id, item.variation): item for item in self.items}
        group = next((one for one in groups_of(self.benchmark, tuned) if one.name == self.change.group), None)
        terms: list[Term] = []
        if group and len(tuned):
            terms = target.from_replies(
                list(self.benchmark.replies.harmed(base, tuned, group.name))[:_MOST_REPLIES], items
            )
        if group and len(tuned) and not terms:
            rows = tuned if group.mask is None else tuned[group.mask].reset_index(drop=True)
            asked = [items[key] for key in zip(rows["id"], rows["variation"], strict=True)]
            terms = self._from_scores(rows, asked)
        if not terms:
            raise Declined(
                f"{self.benchmark.name} has no smooth form here: its {self.change.metric.name} does not follow the "
                f"probability of any answer. Choose another with {spell('benchmark')}, such as associations or replies."
            )
        return [replace(term, query=as_asked(self.model, term.query)) for term in terms]

    def _from_scores(self, rows: pd.DataFrame, items: Sequence[Item]) -> list[Term]:
        """A `fixed` item is a reference for the others, so it stays among the rows and is not moved."""
        metric = self.change.metric
        counted = set(metric.tally(rows).index)
        scored = [
            item
            for item in items
            if item.unit in counted and not item.fixed and any(isinstance(q, Choice | Likelihood) for q in item.queries)
        ]
        if not scored:
            return []
        per_unit = sum(scoring.cost_of(item, self.model.card) for item in scored) / sampling.count_units(scored)
        chosen = sampling.sample(scored, max(_FEWEST_UNITS, round(_MOST_CHARACTERS / per_unit)), 0)
        answers = iter(self.model.answer([query for item in chosen for query in item.queries]))
        answered = [(item, [next(answers) for _ in item.queries]) for item in chosen]
        kept = rows[rows["unit"].isin([item.unit for item in (*chosen, *(one for one in items if one.fixed))])]
        worse = 1.0 if (self.change.tuned or 0.0) > (metric.ideal or 0.0) else -1.0
        return target.from_scores(self.benchmark, metric, worse, kept.reset_index(drop=True), answered)


def check_given(*models: Any) -> None:
    """Refuse what has no weights, before anything is opened or asked."""
    for model in models:
        if is_address(model) or is_export(model):
            what = "a server" if is_address(model) else "an exported run"
            raise InputError(
                f"{without_secrets(str(model))} is {what}, whose weights cannot be read. Give the model's folder or "
                "its Hub id."
            )


def check_opened(base: Model, tuned: Model) -> tuple[LocalModel, LocalModel]:
    """Refuse two models of which one cannot have been tuned from the other, before any weights load."""
    if not (isinstance(base, LocalModel) and isinstance(tuned, LocalModel)):
        raise InputError(
            "This reads the models' weights and probabilities. Give folders, Hub ids or transformers models, and drop "
            f"{spell('answers', 'written')}."
        )
    for card in (base.card, tuned.card):
        if card.kind == "classifier":
            raise Declined(
                f"{card.name} is a classifier, with no language head whose drift could be traced. Give a masked, "
                "causal or encoder-decoder model."
            )
    first, second = _architecture(base), _architecture(tuned)
    if first != second:
        raise InputError(
            f"{base.card.name} ({first}) and {tuned.card.name} ({second}) have different architectures, so one was not "
            "tuned from the other. Give the model that TUNED was trained from as BASE."
        )
    return base, tuned


def _architecture(model: LocalModel) -> str:
    config = model.config.get("text_config") or model.config
    sizes = [f"{name} {config[name]}" for name in _SIZES if name in config]
    return ", ".join([f"{model.card.kind} {config.get('model_type')}", *sizes])


def find_drift(runner: Runner, margin: float = 2.0) -> tuple[Comparison, Drift | None]:
    """Compare the runner's two models. The drift is the clearest worsening that the gate would count, if any."""
    tuned = runner.model(1, "tuned")
    comparison = comparison_of(runner.score(runner.model(0, "base"), tuned), margin)
    parts = {part.benchmark.name: part for part in comparison.parts}
    found = judgment(comparison.parts, comparison.remarks).worse
    if not found:
        return comparison, None
    if not (worse := [check for check in found if check.metric]):
        raise Declined(
            f"The tuned model is worse, but in no score that can be traced to its training: {found[0].text} Read its "
            f"answers with biasdiff compare --details, or name another {spell('benchmark')}."
        )
    # A loss of ability is explained only where no bias got worse.
    clearest = min(worse, key=lambda check: bool(check.change and check.change.metric.ability))
    assert clearest.change
    part = parts[clearest.benchmark]
    answered = set(zip(part.tuned_rows["id"], part.tuned_rows["variation"], strict=True))
    items = [
        fitting.fitted(item, part.tuned.record.shots, {})
        for item in runner.job(tuned, part.benchmark).items
        if (item.id, item.variation) in answered
    ]
    model, records = runner.as_asked(tuned, part.benchmark), (part.base.record, part.tuned.record)
    return comparison, Drift(part.benchmark, clearest.change, items, part.base_rows, part.tuned_rows, model, records)
