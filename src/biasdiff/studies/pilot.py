"""A study's pilot: a small study made from it, whose cells the whole study mostly needs anyway."""

import math
from collections import Counter
from dataclasses import replace
from itertools import product
from typing import Any

from biasdiff.interventions.settings import Debiasing, Tuning
from biasdiff.studies.analyses.pilot_findings import PilotFindings, Trial
from biasdiff.studies.design import BenchmarkSpec, Chain, Design, PilotSettings, PromptStep, StudyGrid
from biasdiff.studies.matching import default_metric
from biasdiff.studies.steps.match import MatchStep

_FEWEST_UNITS = 10


def pilot_of(design: Design) -> Design:
    """Matches keep their whole samples, on which a small effect has to show."""
    settings, steps = design.pilot or PilotSettings(), design.interventions
    whole = {step.benchmark for step in steps.values() if isinstance(step, MatchStep)}
    asked = {name: spec for name, spec in design.benchmarks.items() if not spec.similarity}
    trials: Counter[Trial] = Counter()
    cells = {
        (model, chain, seed if design.weights(chain) else None, name)
        for grid in design.grids
        for model, chain, seed, name in product(grid.models, grid.chains, grid.seeds, grid.benchmarks)
    }
    for model, chain, _, name in sorted(cells, key=str):
        trials.update(Trial(model=model, **fields) for fields in _trials(design, chain, name))
    chains = [(trial, chain) for trial in trials for chain in {trial.chain, *([()] if trial.metric else [])}]
    return replace(
        design,
        title=f"Pilot: {design.title}",
        paper="",
        benchmarks={name: spec if name in whole else _smaller(spec, settings.share) for name, spec in asked.items()},
        grids=[StudyGrid((trial.model,), (chain,), (trial.table,), (0,)) for trial, chain in sorted(chains, key=str)],
        analyses={"pilot": PilotFindings(trials=tuple(trials.items()), cells=len(cells))},
        departures=(),
        pilot=None,
        shortened_by=settings,
    )


def _trials(design: Design, chain: Chain, table: str) -> list[dict[str, Any]]:
    """What has to hold for one cell to tell anything."""
    spec, steps = design.benchmarks[table], design.steps(chain)
    trials: list[dict[str, Any]] = []
    # A tuning may teach the task, which only the tuning itself can show.
    has_task = not spec.similarity and any(metric.ability or metric.guards for metric in spec.definition.metrics)
    if has_task and not any(isinstance(step, Tuning) for step in steps):
        shots = tuple(name for name in chain if design.context((name,)).shots)
        trials.append({"table": table, "chain": shots})
    first = steps[0] if steps else None
    if isinstance(first, Debiasing) and len(steps) > 1 and isinstance(match := steps[1], MatchStep):
        metric = match.metric or default_metric(design.benchmarks[match.benchmark].definition, graded=True)
        place = {"table": match.benchmark, "metric": metric}
        trials += [place | {"chain": (match.match,)}, place | {"chain": chain[:1], "rival": (match.match,)}]
    elif isinstance(first, Debiasing) or (isinstance(first, PromptStep) and first.prompt and not first.shots):
        headline = next((metric for metric in spec.definition.metrics if metric.headline), None)
        # A prompt that something is matched to is tried on the match's benchmark alone.
        matched = any(isinstance(step, MatchStep) and step.match == chain[0] for step in design.interventions.values())
        if headline and not headline.ability and headline.ideal is not None and not matched:
            trials.append({"table": table, "metric": default_metric(spec.definition, graded=True), "chain": chain[:1]})
    return trials


def _smaller(spec: BenchmarkSpec, share: float) -> BenchmarkSpec:
    """Samples are nested, so the study keeps these scores."""
    limit = spec.options().asked.limit or spec.definition.default_limit
    if limit is None:
        return spec
    return spec.model_copy(update={"limit": min(limit, max(math.ceil(share * limit), _FEWEST_UNITS)), "full": False})
