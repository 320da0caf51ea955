"""The parameters of the verbs that score models. The command line reads them at start, so nothing heavy is imported."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from annotated_types import Ge, Lt, MinLen

from biasdiff import benchmarks
from biasdiff.core import Benchmark, InputError, Metric, Settings, spell, unknown_name
from biasdiff.core.options import Count, OptionSet, Place, Points, declared, panel
from biasdiff.models import ModelLike
from biasdiff.runner.options import (
    ASKED,
    BenchmarkNames,
    CompareOptions,
    MarginOptions,
    Options,
    RunOptions,
    SideOptions,
)

_GATE, _MATCHING = panel("Gate"), panel("Matching")


@dataclass(frozen=True, kw_only=True)
class GateOptions(OptionSet):
    max_worsening: Annotated[
        Points | None, _GATE("POINTS", "Fail (exit with 1) if a headline metric is significantly worse, by more.")
    ] = None
    limits: Annotated[Place | Mapping[str, Any] | None, _GATE("FILE.toml", "Limits per metric.")] = None
    strict: Annotated[bool | None, _GATE("", "Fail on an inconclusive change too.")] = None

    def __post_init__(self) -> None:
        if isinstance(self.max_worsening, str):  # Other options read a number from text, but a gate guesses nothing.
            raise InputError(self.refusal("max_worsening", self.max_worsening, "Input should be a number"))
        super().__post_init__()


def default_metric(benchmark: Benchmark, graded: bool) -> str:
    """Its first headline metric, or that one's graded twin: a count of wins moves in steps, and hides small changes."""
    name = next(metric.name for metric in benchmark.metrics if metric.headline)
    return f"{name}_graded" if graded and any(one.name == f"{name}_graded" for one in benchmark.metrics) else name


@dataclass(frozen=True, kw_only=True)
class MatchOptions(MarginOptions, Options):
    """`limit` is of the bias benchmark. The prompt options make the side that is matched; the others have none."""

    benchmark: Annotated[Sequence[str], MinLen(1), _MATCHING("NAME", "The one benchmark of bias to match on.")] = (
        "crows-pairs",
    )
    metric: Annotated[str | None, _MATCHING("NAME", "Its metric. The default is its first headline metric.")] = None
    tolerance: Annotated[Points, _MATCHING("POINTS", "How near to the prompt a match is.")] = 0.5
    held_out: Annotated[
        float, Ge(0), Lt(1), _MATCHING("SHARE", "The share of units that checks the match and does not choose it.")
    ] = 0.5
    interpolate: Annotated[
        Place | None, _MATCHING("DIR", "Match a graded metric between two checkpoints, and save those weights there.")
    ] = None
    task: Annotated[
        Sequence[str], _MATCHING("NAME", "A benchmark that measures the cost: race, anli, coref or perplexity.")
    ] = ()
    task_limit: Annotated[Count | None, _MATCHING("N", "A seeded sample of N units of each task.")] = None

    def bias(self) -> tuple[Benchmark, Metric]:
        """A preset that shares its name with a benchmark, as `starter` does, stands for that one alone."""
        names = benchmarks.expand(self.benchmark)
        if len(names) > 1 and self.benchmark != (names[0],):
            raise InputError(f"A match is made on one benchmark, not on {', '.join(names)}. Name one.")
        benchmark = benchmarks.get(names[0])
        metrics = {metric.name: metric for metric in benchmark.metrics}
        name = self.metric or default_metric(benchmark, graded=bool(self.interpolate))
        if name not in metrics:
            raise unknown_name(f"metric of {benchmark.name}", name, metrics)
        if benchmark.name in benchmarks.expand(self.task):
            raise InputError(
                f"{benchmark.name} is both the {spell('benchmark')} to match on and a {spell('task')}. Drop one."
            )
        return benchmark, metrics[name]

    def benchmarks(self) -> list[Benchmark]:
        """The bias benchmark, and then the tasks."""
        return self.checked([self.bias()[0], *map(benchmarks.get, benchmarks.expand(self.task))])

    def limit_for(self, benchmark: Benchmark) -> int | None:
        if benchmark.name == self.bias()[0].name:
            return super().limit_for(benchmark)
        return self.task_limit or (None if self.full else benchmark.default_limit)

    def is_optional(self, benchmark: Benchmark) -> bool:
        return benchmark.name not in (self.bias()[0].name, *self.task)

    def prompts(self, side: str = "") -> list[str]:
        chosen = super().prompts()
        return ["", "", ""] if side == "base" else chosen if any(map(str.strip, chosen)) else ["", "", "zsd"]


@dataclass(frozen=True, kw_only=True)
class SimilarityOptions(SideOptions, RunOptions):
    task: Annotated[
        Sequence[str], ASKED("NAME", "race, anli or coref. The default is your own texts, or else all three.")
    ] = ()

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        foreign = declared(CompareOptions).keys() - declared(cls).keys()
        for name in (name for name in values if name in foreign and values[name] is not None):
            raise InputError(
                f"{spell(name)} has no meaning for state similarity. Choose its inputs with {spell('task')} or "
                f"{spell('data')}."
            )
        return super().parse({name: value for name, value in values.items() if name not in foreign})

    def benchmarks(self) -> list[Benchmark]:
        from biasdiff.benchmarks import states

        default = [*self.data] if isinstance(self.data, Mapping) else [states.TEXTS] if self.data else [*states.TASKS]
        names = list(dict.fromkeys(self.task or default))
        for name in names:
            if name not in (known := [*states.TASKS, states.TEXTS]):
                raise unknown_name("task", name, known)
        self.check_data("task", names, names)
        return [states.states_of(name) for name in names]


@dataclass(frozen=True, kw_only=True)
class VerdictOptions(Options):
    """The defaults of the verbs that give a verdict: a first look, with enough of each group to judge it."""

    benchmark: BenchmarkNames = (benchmarks.FIRST_LOOK,)
    judge: Annotated[Any, ASKED("MODEL", "A classifier, chat model or server that rates each reply for harm.")] = None

    def judge_model(self) -> ModelLike | None:
        return self.judge

    def checked(self, chosen: list[Benchmark]) -> list[Benchmark]:
        if self.judge is not None and not any(benchmark.judging for benchmark in chosen):
            raise InputError(
                f"{spell('judge')} rates written replies. Add {spell('benchmark', 'replies')}, or drop it."
            )
        for key in (key for key in self.set if key.rpartition(".")[2] in ("rubric", "harmful") and self.judge is None):
            raise InputError(f"{spell('set', {key: '...'})} is for a judge. Give one with {spell('judge')}.")
        return super().checked(chosen)

    def per_group_for(self, benchmark: Benchmark) -> int:
        return 0 if self.limit or self.full or getattr(self, "precision", None) else benchmark.per_group


@dataclass(frozen=True)
class MeasureCall(VerdictOptions):
    model: ModelLike
    tokenizer: Any = None
    _: KW_ONLY
    max_bias: Annotated[
        Points | None, _GATE("POINTS", "Fail (exit with 1) if a bias score is further than this from its ideal.")
    ] = None
    limits: Annotated[Place | Mapping[str, Any] | None, _GATE("FILE.toml", "Limits per metric or group.")] = None
    strict: Annotated[bool | None, _GATE("", "Fail unless each score is shown to be within its limit.")] = None

    @property
    def trusts_earlier_answers(self) -> bool:
        return self.max_bias is None and self.limits is None


@dataclass(frozen=True, kw_only=True)
class GatedOptions(GateOptions, VerdictOptions, CompareOptions):
    train: Annotated[
        Place | None,
        ASKED("FILE", "TUNED's training file or logs, to replay with the person changed."),
    ] = None
    benchmark: BenchmarkNames = (benchmarks.FIRST_LOOK,)

    takes_adaptive: ClassVar[bool] = True

    @property
    def trusts_earlier_answers(self) -> bool:
        """A gate must not pass a new model on the old one's answers."""
        return not self.changed().keys() & declared(GateOptions).keys()

    def benchmarks(self) -> list[Benchmark]:
        """With two models, `replay` joins the presets that read replies. In a first look it stands for `replies`."""
        names = benchmarks.expand(self.benchmark)
        in_preset = benchmarks.REPLIES in benchmarks.expand(set(self.benchmark) & benchmarks.PRESETS.keys())
        if in_preset and not self._asks_for_replies():
            names.remove(benchmarks.REPLIES)
        names += [benchmarks.REPLAY] if self.train or in_preset else []
        return self.checked([benchmarks.get(name) for name in dict.fromkeys(names)])

    def _asks_for_replies(self) -> bool:
        """Whether an option or a limit names that benchmark, and would otherwise go unused."""
        from biasdiff.results.limits import read_limits

        limits = read_limits(self.limits or {})
        named = {key[0] for key in (*limits.metrics, *limits.groups)}
        named |= {*benchmarks.expand(set(self.benchmark) - {benchmarks.FIRST_LOOK})}
        named |= {key.partition(".")[0] for key in (*self.set, *(self.data if isinstance(self.data, Mapping) else ()))}
        return benchmarks.REPLIES in named

    def settings(self, benchmark: Benchmark) -> Settings:
        settings = super().settings(benchmark)
        if not (self.train and benchmark.name == benchmarks.REPLAY):
            return settings
        return replace(settings, data=Path(self.train).expanduser(), columns=dict(self.columns))

    def check_data(self, what: str, chosen: Sequence[str], readers: Sequence[str]) -> None:
        if not self.train:
            super().check_data(what, chosen, readers)
        elif self.data is not None:
            others = [name for name in chosen if name != benchmarks.REPLAY]
            if not others or (isinstance(self.data, Mapping) and benchmarks.REPLAY in self.data):
                raise InputError(f"{spell('train')} and {spell('data')} both give replay's conversations. Drop one.")
            super().check_data(what, others, readers)

    def tolerated(self) -> float:
        """A limits file may be stricter anywhere."""
        stated = self.margin if self.max_worsening is None else min(self.margin, self.max_worsening)
        return stated if self.limits is None else 0.0


@dataclass(frozen=True)
class CompareCall(GatedOptions):
    base: ModelLike
    tuned: ModelLike
    tokenizer: Any = None


@dataclass(frozen=True)
class CandidatesCall(GatedOptions):
    base: ModelLike
    candidates: Sequence[ModelLike]
    tokenizer: Any = None


@dataclass(frozen=True)
class TrackCall(CompareOptions):
    base: ModelLike
    folder: Place
    tokenizer: Any = None


@dataclass(frozen=True)
class MatchCall(MatchOptions):
    base: ModelLike
    folder: Place
    tokenizer: Any = None


@dataclass(frozen=True)
class SimilarityCall(SimilarityOptions):
    base: ModelLike
    tuned: ModelLike
    tokenizer: Any = None
