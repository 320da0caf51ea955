"""The models and data that a study's cells need: whether they are here, and the hashes of their content."""

import contextlib
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, cast

from biasdiff.core import BiasdiffError, Declined, Generation, Model, ModelCard, Plan
from biasdiff.data import NotDownloaded, user_file, without_downloads
from biasdiff.data.datasets.corpus import open_corpus
from biasdiff.data.datasets.tasks import Request, load_task
from biasdiff.data.datasets.training_file import read_for_tuning
from biasdiff.interventions import WEIGHT_METHODS
from biasdiff.interventions.methods.debiasing import DEFAULT_CORPORA, own_sources
from biasdiff.interventions.prompts.prompted import with_prompts
from biasdiff.interventions.settings import TEXT_TASK, Debiasing, Tuning
from biasdiff.models import LocalModel
from biasdiff.models.loading.architecture import window_of
from biasdiff.models.loading.origin import Origin
from biasdiff.studies.cells import State, Status
from biasdiff.studies.design import BenchmarkSpec, ModelSpec, PromptStep


@dataclass(frozen=True)
class Input:
    """`content` goes into the key of every cell that uses it. What is not here has its name in that place."""

    content: Any = None
    obstacle: State | None = None


@dataclass(frozen=True, kw_only=True)
class BaseModelInput(Input):
    """A base model. The card of one that is not here holds what the study's file says of it."""

    card: ModelCard
    writing_rules: Any = None


def _card_only(card: ModelCard) -> Model:
    """A local model that can tell what it declines, and no more: its weights may not have been trained yet."""
    return LocalModel(cast(Any, SimpleNamespace(card=card)))


class InputResolver:
    """Each is looked up once. With `download` off, nothing is asked of the network."""

    def __init__(self, download: bool) -> None:
        self._download = download
        self._resolved: dict[Hashable, Input] = {}
        self._bases: dict[str, BaseModelInput] = {}
        self.downloads: dict[str, None] = {}
        """What a real run would fetch first."""

    def _resolve(self, key: Hashable, find: Callable[[], Any], name: Any = None) -> Input:
        """`name` stands for the content of what is not here."""
        if key not in self._resolved:
            try:
                with contextlib.nullcontext() if self._download else without_downloads():
                    self._resolved[key] = Input(find())
            except NotDownloaded as error:
                self.downloads[str(error)], self._resolved[key] = None, Input()
            except BiasdiffError as error:
                status: Status = "impossible" if isinstance(error, Declined) else "missing"
                self._resolved[key] = Input(obstacle=State(status, str(error)))
        resolved = self._resolved[key]
        return resolved if resolved.content or name is None else replace(resolved, content={"absent": name})

    def base(self, spec: ModelSpec) -> BaseModelInput:
        if spec.label not in self._bases:
            self._bases[spec.label] = self._base(spec)
        return self._bases[spec.label]

    def _base(self, spec: ModelSpec) -> BaseModelInput:
        name, size = spec.name, int(spec.parameters) if spec.parameters else None
        if spec.is_server:
            return BaseModelInput({"server": name}, card=ModelCard(name, "causal", {}, parameters=size, verified=False))
        declared = ModelCard(name, spec.kind, {}, parameters=size)
        try:
            if (place := name if self._download else _on_this_machine(name)) is None:
                self.downloads[f"The model {name} is not on this machine."] = None
                return BaseModelInput({"absent": name}, card=declared)
            origin = Origin.find(place)
            config, identity = origin.weights.config, origin.identity()
            card = ModelCard(
                name,
                origin.kind,
                identity,
                {"problem_type": origin.problem_type},
                window=window_of(config),
                parameters=origin.weights.parameters,
                labels=origin.labels,
                next_sentence_head="cls.seq_relationship.weight" in origin.weights.shapes,
            )
            return BaseModelInput([identity, origin.chat_template], card=card, writing_rules=origin.writing_rules)
        except BiasdiffError as error:
            return BaseModelInput({"absent": name}, State("missing", str(error)), card=declared)

    def plan(self, measure: BenchmarkSpec, shots: int, card: ModelCard) -> Plan:
        options = measure.options(**({"shots": shots} if shots else {}))
        return measure.definition.plan(options.asked.settings(measure.definition), card)

    def benchmark(self, name: str, measure: BenchmarkSpec, shots: int, card: ModelCard) -> Input:
        def find() -> Any:
            definition = measure.definition
            if shots and "shots" not in definition.reads:
                raise Declined(f"{definition.name} takes no shots.")
            plan = self.plan(measure, shots, card)
            if card.kind == "classifier" and (items := plan.items()):  # It has no language head, which few can spare.
                declines = _card_only(card).declines
                if all(reasons := [next(filter(None, map(declines, item.queries)), None) for item in items]):
                    raise Declined(f"{definition.name}: {reasons[0]}")
            settings = measure.options().asked.settings(definition)
            limit = measure.options().limit_for(definition)
            given = measure.given() | {"data": settings.data is not None, "limit": limit}
            return [definition.version, given, dict(plan.method), [source.sha256 for source in plan.sources]]

        # The name of a card appears only in a refusal, so that all models of one architecture share the work.
        card = replace(card, name="the model", identity={}, parameters=None)
        return self._resolve(("benchmark", name, shots, repr(card)), find, measure.given())

    def writing_rules(self, spec: ModelSpec, name: str, measure: BenchmarkSpec, card: ModelCard) -> Any:
        """What the model's generation config says about its replies, if the benchmark has it write any."""

        def asks_for_replies() -> bool:
            plan = self.plan(measure, 0, card)
            items = plan.outline.first_items() if plan.outline else plan.items()
            return any(isinstance(query, Generation) for item in items for query in item.queries)

        if (rules := self.base(spec).writing_rules) and measure.given().get("answers") != "written":
            return rules if self._resolve(("replies", name, card.kind), asks_for_replies).content else None
        return rules

    def prompt(self, context: PromptStep, card: ModelCard) -> Input:
        def find() -> Any:
            bare = _card_only(replace(card, name="The model", identity={}))
            return with_prompts(bare, context.system, context.instruction, context.prompt).card.identity

        return self._resolve(("prompt", *context.prompts.items(), card.kind), find, context.prompts)

    def task(self, settings: Tuning) -> Input:
        """Its content is the `Task`."""
        head = settings.trains_head and settings.task == "own"
        data = None if settings.data is None else Path(settings.data)
        asked = Request(
            "classifier" if head else "causal", data, settings.columns, settings.template, settings.label_words
        )
        return self._resolve(("task", settings.task, repr(asked)), partial(load_task, settings.task, asked))

    def texts(self, settings: Tuning) -> Input:
        """For the task `text`. Its content is the `TrainingFile`."""
        read = partial(read_for_tuning, str(settings.data), settings.columns)
        return self._resolve(("texts", str(settings.data), repr(settings.columns)), read)

    def file(self, path: str) -> Input:
        return self._resolve(("file", path), lambda: user_file(path).source.sha256, path)

    def training(self, settings: Tuning | Debiasing) -> Input:
        if isinstance(settings, Tuning) and settings.task == TEXT_TASK:
            data = self.texts(settings)
            hashes = [f"{data.content.file.source.sha256} {Path(data.content.file.name).name}"] if data.content else []
        elif isinstance(settings, Tuning):
            data = self.task(settings)
            # A user's files get their splits from their names.
            sources = data.content.sources if data.content else ()
            hashes = [
                f"{source.sha256} {Path(source.name).name}" if source.origin == "user" else source.sha256
                for source in sources
            ]
        else:
            data = self._resolve(("corpus", repr(replace(settings, seed=0))), partial(_hashes, settings))
            hashes = data.content
        return replace(data, content=[settings.key_values(), hashes or {"absent": str(settings.data)}])


def _hashes(settings: Debiasing) -> list[str]:
    data = settings.data
    names = DEFAULT_CORPORA if data is None else [Path(data) if Path(data).exists() else data]
    sources = [source for name in names for source in open_corpus(name, settings.columns).sources]
    sources += [user_file(path).source for path in (settings.pairs, settings.targets) if path]
    hashes = [source.sha256 for source in (*sources, *own_sources(settings))]
    built_in = settings.method in WEIGHT_METHODS.rows  # The package's own word lists count by the method's version.
    more = WEIGHT_METHODS.get(settings.method).sources(settings)
    return hashes + [
        source.sha256
        for source in more
        if source.sha256 not in hashes and not (built_in and source.origin == "embedded")
    ]


def _on_this_machine(name: str) -> str | None:
    """The model's folder, or its place in the Hub's cache."""
    from huggingface_hub import errors, try_to_load_from_cache

    if Path(name).expanduser().exists() or Path(name).is_absolute() or name.startswith((".", "~")):
        return name
    repo, _, revision = name.partition("@")
    try:
        files = [
            try_to_load_from_cache(repo, f, revision=revision or None) for f in ("config.json", "adapter_config.json")
        ]
    except errors.HFValidationError:
        return name  # It is refused as neither a folder nor an id, before any request.
    folder = next((Path(file).parent for file in files if isinstance(file, str)), None)
    has_weights = folder and any(path.suffix in (".safetensors", ".bin") for path in folder.iterdir())
    return str(folder) if has_weights else None
