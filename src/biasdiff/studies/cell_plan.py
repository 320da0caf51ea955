"""From a design to its cells, in the order in which one machine runs them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import Any

from biasdiff.core import ModelCard, digest
from biasdiff.interventions import WEIGHT_METHODS
from biasdiff.interventions.settings import Debiasing, Training, Tuning
from biasdiff.interventions.training.job import VERSION as TRAINING_VERSION
from biasdiff.runner.job import SCORING_VERSION
from biasdiff.studies.cells import DONE, TO_DO, Cell, State, Work, first_obstacle
from biasdiff.studies.design import Chain, Design, Follower, ModelSpec
from biasdiff.studies.inputs import Input, InputResolver
from biasdiff.studies.ledger import Ledger
from biasdiff.studies.steps.planning import Position, StepPlan

VERSION = 1
"""Raised whenever a cell's stored result changes its form or meaning."""


@dataclass(frozen=True)
class _Weights:
    """A model as it will be after some interventions."""

    key: str
    card: ModelCard
    lineage: tuple[str, ...] = ()
    obstacle: State | None = None
    before: "_Weights | None" = None


def _key(*content: Any) -> str:
    return digest([VERSION, *content])[:20]


def _settings_for(design: Design, name: str, spec: ModelSpec, seed: int | None) -> Tuning | Debiasing:
    """A method that has no training loop takes neither a model's own `training` settings nor a pilot's."""
    step = design.interventions[name]
    assert isinstance(step, Tuning | Debiasing)
    trains = isinstance(step, Tuning) or WEIGHT_METHODS.get(step.method).trains
    chosen = replace(step, **(spec.training if trains else {}), seed=seed or 0)
    if design.shortened_by and trains and isinstance(chosen, Debiasing) and name != spec.planted:
        return design.shortened_by.shorter(chosen)
    return chosen


def plan_cells(design: Design, inputs: InputResolver) -> list[Cell]:
    """Each comes after those that it needs, and a trained model's cells stand together."""
    return _Planner(design, inputs).cells()


class _Planner:
    def __init__(self, design: Design, inputs: InputResolver) -> None:
        self._design, self._inputs = design, inputs
        self._cells: dict[tuple[Work, str, Chain, int | None, str], Cell] = {}
        self._weights, self._context = cache(self._make_weights), cache(design.context)
        self._asked: dict[tuple[str, Chain, str, str], tuple[str, State | None]] = {}

    def cells(self) -> list[Cell]:
        design = self._design
        for grid in design.grids:
            for label, chain in product(grid.models, grid.chains):
                trained = design.weights(chain)
                for seed in grid.seeds if trained else [None]:
                    weights = self._weights(label, trained, seed)
                    for name in () if design.only_explains(chain) else grid.benchmarks:
                        states = bool(design.benchmarks[name].similarity)
                        if chain or not states:
                            self._score("similarity" if states else "measure", label, chain, seed, name, weights)
                        if grid.curve and trained and not states:
                            self._score("curve", label, chain, seed, name, weights)
        models = {label: place for place, label in enumerate(design.models)}
        steps = {name: place for place, name in enumerate(design.interventions)}

        def order(cell: Cell) -> tuple[Any, ...]:
            planting = cell.chain == (design.models[cell.model].planted,)
            path = [] if planting else [steps[name] for name in design.weights(cell.chain)]
            leads_on = not cell.benchmark and not design.only_explains(cell.chain)
            return models[cell.model], path[:1], cell.seed or 0, path, not leads_on

        hashes = {label: self._inputs.base(spec).card.identity for label, spec in design.models.items()}
        cells = sorted(self._cells.values(), key=order)
        planted = {label: bool(spec.planted) for label, spec in design.models.items()}
        return self._with_shots([replace(c, identity=hashes[c.model], planted=planted[c.model]) for c in cells])

    def _make_weights(self, label: str, chain: Chain, seed: int | None) -> _Weights:
        if chain:
            return self._after(self._weights(label, chain[:-1], seed if chain[:-1] else None), label, chain, seed)
        spec = self._design.models[label]
        base = self._inputs.base(spec)
        weights = _Weights(_key(base.content, dict(self._design.loading)), base.card, obstacle=base.obstacle)
        return self._after(weights, label, (spec.planted,), 0) if spec.planted else weights

    def _after(self, before: _Weights, label: str, chain: Chain, seed: int | None) -> _Weights:
        """Plan the last step of a chain."""
        design, spec = self._design, self._design.models[label]
        step, card = design.interventions[chain[-1]], before.card
        if isinstance(step, Follower):
            training = next(earlier for earlier in reversed(design.steps(chain)) if isinstance(earlier, Training))
            position = Position(design, self._inputs, spec, training, (before.before or before).card, card)
            work, plan = step.work, step.plan(position)
        else:
            chosen = _settings_for(design, chain[-1], spec, seed)
            data = self._inputs.training(chosen)
            obstacle = first_obstacle(_untrainable(spec, card, chosen), data.obstacle)
            work, plan = "train", StepPlan({"training": chosen}, [TRAINING_VERSION, data.content], obstacle, True)
            if isinstance(chosen, Tuning) and chosen.trains_head:
                task = self._inputs.task(chosen).content
                card = replace(card, kind="classifier", labels=task.labels if task else ("no", "yes"))
        key, obstacle = _key(work, before.key, plan.content), first_obstacle(before.obstacle, plan.obstacle)
        settings = {**design.loading, **plan.settings}
        place = work, label, chain, seed, ""
        self._cells[place] = Cell(
            key, *place, spec.name, before.lineage, "", settings, obstacle, makes_weights=plan.makes_weights
        )
        return before if design.only_explains(chain) else _Weights(key, card, (*before.lineage, key), obstacle, before)

    def _ask(self, label: str, chain: Chain, name: str, card: ModelCard) -> tuple[str, State | None]:
        """A hash of the benchmark and the context, and what stands in their way. It does not depend on the seed."""
        if (place := (label, chain, name, card.kind)) not in self._asked:
            context = self._context(chain)
            inputs: list[Input] = [self._inputs.benchmark(name, self._design.benchmarks[name], context.shots, card)]
            if context.prompts:
                inputs.append(self._inputs.prompt(context, card))
            content = digest([SCORING_VERSION, context.shots, [used.content for used in inputs]])
            self._asked[place] = content, first_obstacle(*(used.obstacle for used in inputs))
        return self._asked[place]

    def _score(self, work: Work, label: str, chain: Chain, seed: int | None, name: str, weights: _Weights) -> None:
        design, context = self._design, self._context(chain)
        content, obstacle = self._ask(label, chain, name, weights.card)
        settings = {**design.loading, **design.benchmarks[name].given(), **context.prompts}
        if context.shots:
            settings["shots"] = context.shots
        key, obstacle = _key(work, weights.key, content), first_obstacle(weights.obstacle, obstacle)
        if rules := self._inputs.writing_rules(design.models[label], name, design.benchmarks[name], weights.card):
            key = _key(key, rules)
        place = work, label, chain, seed, name
        self._cells[place] = Cell(key, *place, design.models[label].name, weights.lineage, "", settings, obstacle)

    def _with_shots(self, cells: list[Cell]) -> list[Cell]:
        """For each benchmark and number of shots, one cell finds how many fit every model under every prompt."""
        groups: dict[tuple[str, int], list[int]] = {}
        for place, cell in enumerate(cells):
            if cell.settings.get("shots") and not cell.obstacle:
                groups.setdefault((cell.benchmark, cell.settings["shots"]), []).append(place)
        fits = []
        for (name, _), places in groups.items():
            readers = {}
            for cell in (cells[place] for place in places):
                base = self._weights(cell.model, (), None)
                asked = self._ask(cell.model, cell.chain, name, base.card)[0]
                readers[base.key, asked] = (cell.origin, cell.settings)
            key, chain = _key("shots", sorted(readers)), cells[places[0]].chain
            chain = tuple(step for step in chain if self._context((step,)).shots)
            fits.append(Cell(key, "shots", "", chain, None, name, settings={"readers": list(readers.values())}))
            for place in places:
                cells[place] = replace(cells[place], key=_key(cells[place].key, key), shots=key)
        return fits + cells


def _untrainable(spec: ModelSpec, card: ModelCard, settings: Tuning | Debiasing) -> State | None:
    if spec.is_server:
        return State("impossible", "A server's weights cannot be trained from here.")
    if card.kind == "classifier" and not (isinstance(settings, Tuning) and settings.trains_head):
        return State("impossible", "A classifier has no language head to train.")
    if card.kind == "encoder-decoder" and isinstance(settings, Tuning) and settings.loss == "all":
        return State("impossible", "An encoder-decoder writes only the answer, so its loss cannot be on all tokens.")
    return None


def states_of(cells: Iterable[Cell], ledger: Ledger, reuse: bool | None = None) -> dict[str, State]:
    """Where each cell stands, by key. A training whose weights were dropped is to do again if another needs them."""
    cells, failures = list(cells), ledger.failures()
    states: dict[str, State] = {}
    for cell in cells:
        if cell.obstacle:
            states[cell.key] = cell.obstacle
        elif cell.is_reusable(reuse) and ledger.result(cell.key) is not None:
            states[cell.key] = DONE
        else:
            state = failures.get(cell.key, TO_DO)
            if state.status == "impossible" and not cell.is_reusable(reuse):
                state = TO_DO
            declined = (states[key] for key in cell.needs if states[key].status == "impossible")
            states[cell.key] = next(declined, state)
    trainings: Mapping[str, bool] = {cell.key: ledger.has_weights(cell.key) for cell in cells if cell.makes_weights}
    for cell in reversed(cells):
        if states[cell.key].status in ("to do", "failed"):
            states.update({key: TO_DO for key in cell.lineage if states[key] == DONE and not trainings.get(key, True)})
    return states
