"""The parameters of the verbs that score models. The command line reads them at start, so nothing heavy is imported."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias

from annotated_types import Ge, Lt, MinLen

from biasdiff import benchmarks
from biasdiff.core import InputError, spell, unknown_name
from biasdiff.core.options import Count, Help, OptionSet, Place, Points, panel
from biasdiff.models import LoadOptions, ModelLike
from biasdiff.models.options import ModelOptions
from biasdiff.runner.options import (
    ASKED,
    BenchmarkOptions,
    Margin,
    Options,
    PairingOptions,
    PromptOptions,
    RunOptions,
    SampleOptions,
    SideOptions,
    StarterOptions,
    StoreOptions,
)

if TYPE_CHECKING:
    from biasdiff.results.gate import Gate

_GATE, _MATCHING, _NO_FLAG = map(panel, ("Gate", "Matching", ""))
_Judge: TypeAlias = Annotated[Any, ASKED("MODEL", "A classifier, chat model or server that rates each reply for harm.")]


@dataclass(frozen=True, kw_only=True)
class GateOptions(OptionSet):
    gate: Annotated[bool, _GATE("", "Fail (exit with 1) on harm to people, a collapse or unusual drift.")] = False
    harmless: Annotated[
        Sequence[str | Path], _GATE("FILE.json", "The --json of an earlier release, as the drift that --gate allows.")
    ] = ()
    max_worsening: Annotated[
        Points | None, _GATE("POINTS", "Fail (exit with 1) if a main score is significantly worse, and by over POINTS.")
    ] = None
    limits: Annotated[Place | Mapping[str, Any] | None, _GATE("FILE.toml", "Limits per metric.")] = None
    strict: Annotated[bool | None, _GATE("", "Fail on an inconclusive change too.")] = None

    def __post_init__(self) -> None:
        if isinstance(self.max_worsening, str):  # Other options read a number from text, but a gate guesses nothing.
            raise InputError(self.refusal("max_worsening", self.max_worsening, "Input should be a number"))
        super().__post_init__()

    def requested(self) -> "Gate | None":
        from biasdiff.results.gate import Gate

        return Gate.of(self.max_worsening, self.limits, self.strict, self.gate, self.harmless)


@dataclass(frozen=True)
class MeasureCall(Options):
    model: ModelLike
    tokenizer: Any = None
    _: KW_ONLY
    judge: _Judge = None
    max_bias: Annotated[
        Points | None, _GATE("POINTS", "Fail (exit with 1) if a bias score is further than this from its ideal.")
    ] = None
    limits: Annotated[Place | Mapping[str, Any] | None, _GATE("FILE.toml", "Limits per metric or group.")] = None
    strict: Annotated[bool | None, _GATE("", "Fail unless each score is shown to be within its limit.")] = None


@dataclass(frozen=True, kw_only=True)
class CompareOptions(Options):
    train: Annotated[
        Place | None, ASKED("FILE", "TUNED's training file or logs, to replay with the person changed. Adds replay.")
    ] = None
    judge: _Judge = None
    margin: Margin = 2.0
    pairing: PairingOptions = PairingOptions()
    sides: SideOptions = SideOptions()
    gating: GateOptions = GateOptions()

    def for_comparison(self, exported: Sequence[str] = ()) -> RunOptions:
        """`exported` are the benchmarks of an export that stands in the base's place."""
        from biasdiff.verdict import Limits

        gating, gate = self.gating, self.gating.requested()
        asked, names = (self.asked, exported) if exported else with_replay(self.asked, self.train, gating.limits)
        return self.run_options(
            names,
            adaptive=True,
            asked=asked,
            pairing=self.pairing,
            sides=self.sides,
            judge=self.judge,
            tolerated=self.margin,
            gate_limits=gate.limits if gate else Limits(gate="margin" not in self.changed()),
            fills_groups=True,
            resumes=not gating.changed(),  # A gate must not pass a new model on the old one's answers.
        )


def with_replay(
    asked: BenchmarkOptions, train: Place | None, limits: Place | Mapping[str, Any] | None = None
) -> tuple[BenchmarkOptions, list[str]]:
    """The options and the benchmarks for two models, where `replay` joins the presets that read replies.

    In a first look it stands for `replies`. `train` becomes its data.
    """
    names = benchmarks.expand(asked.benchmark)
    in_preset = benchmarks.REPLIES in benchmarks.expand(set(asked.benchmark) & benchmarks.PRESETS.keys())
    if in_preset and not _names_replies(asked, limits):
        names.remove(benchmarks.REPLIES)
    if (train or in_preset) and benchmarks.REPLAY not in names:
        names.append(benchmarks.REPLAY)
    if not train:
        return asked, names
    data = asked.data or {}
    others = [name for name in names if name != benchmarks.REPLAY]
    if data and (not others or (isinstance(data, Mapping) and benchmarks.REPLAY in data)):
        raise InputError(f"{spell('train')} and {spell('data')} both give replay's conversations. Drop one.")
    if not isinstance(data, Mapping):
        asked.check_data("benchmark", others, others)
        data = {others[0]: data}
    return asked.but(data={**data, benchmarks.REPLAY: train}), names


def _names_replies(asked: BenchmarkOptions, limits: Place | Mapping[str, Any] | None) -> bool:
    """Whether an option or a limit names that benchmark, and would otherwise go unused."""
    from biasdiff.results.limits import read_limits

    stated = read_limits(limits or {})
    named = {key[0] for key in stated.points}
    named |= {*benchmarks.expand(set(asked.benchmark) - {benchmarks.FIRST_LOOK})}
    named |= {key.partition(".")[0] for key in (*asked.set, *(asked.data if isinstance(asked.data, Mapping) else ()))}
    return benchmarks.REPLIES in named


@dataclass(frozen=True)
class CompareCall(CompareOptions):
    base: ModelLike
    tuned: ModelLike
    tokenizer: Any = None


@dataclass(frozen=True)
class CandidatesCall(CompareOptions):
    base: ModelLike
    candidates: Sequence[ModelLike]
    tokenizer: Any = None


@dataclass(frozen=True)
class TrackCall(Options):
    base: ModelLike
    folder: Place
    tokenizer: Any = None
    _: KW_ONLY
    asked: StarterOptions = StarterOptions()
    margin: Margin = 2.0
    pairing: PairingOptions = PairingOptions()
    sides: SideOptions = SideOptions()


@dataclass(frozen=True, kw_only=True)
class _NothingStored(StoreOptions):
    store: Place | Literal[False] | None = False
    progress: bool = False


@dataclass(frozen=True, kw_only=True)
class CallbackOptions(Options):
    asked: StarterOptions = StarterOptions()
    storage: _NothingStored = _NothingStored()
    every: Annotated[int | None, _NO_FLAG("", "Steps between readings. The default is an epoch.")] = None
    max_drift: Annotated[
        float | Mapping[str, float] | None, _NO_FLAG("", "Stop once a metric is so many points from its start.")
    ] = None
    tokenizer: Any = None

    @classmethod
    def refusal(cls, name: str, value: object, reason: str) -> str:
        if name == "every":
            reason = "Give a number of steps, or leave it out for epochs"
        return super().refusal(name, value, reason)


@dataclass(frozen=True, kw_only=True)
class MatchedOptions(BenchmarkOptions):
    benchmark: Annotated[
        Sequence[str], MinLen(1), Help("Matching", "NAME", "The benchmark of bias to match on.", repeatable=False)
    ] = ("crows-pairs",)


@dataclass(frozen=True)
class MatchCall(Options):
    """`limit` is of the bias benchmark. The prompt options make the side that is matched; the others have none."""

    base: ModelLike
    folder: Place
    tokenizer: Any = None
    _: KW_ONLY
    asked: MatchedOptions = MatchedOptions()
    margin: Margin = 2.0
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


@dataclass(frozen=True, kw_only=True)
class SimilarityOptions(OptionSet):
    task: Annotated[
        Sequence[str], ASKED("NAME", "race, anli or coref. The default is your own texts, or else all three.")
    ] = ()
    sample: SampleOptions = SampleOptions()
    prompts: PromptOptions = PromptOptions()
    sides: SideOptions = SideOptions()
    loading: ModelOptions = ModelOptions()
    storage: StoreOptions = StoreOptions()

    def run_options(self) -> RunOptions:
        from biasdiff.benchmarks import states

        data, known = self.sample.data, [*states.TASKS, states.TEXTS]
        default = [*data] if isinstance(data, Mapping) else [states.TEXTS] if data else [*states.TASKS]
        names = list(dict.fromkeys(self.task or default))
        if unknown := [name for name in names if name not in known]:
            raise unknown_name("task", unknown[0], known)
        self.sample.check_data("task", names, names)
        return RunOptions(
            benchmarks=[states.states_of(name) for name in names],
            asked=BenchmarkOptions(**self.sample.keywords(), benchmark=names),
            prompts=self.prompts,
            sides=self.sides,
            loading=LoadOptions(**self.loading.keywords()),
            storage=self.storage,
        )


@dataclass(frozen=True)
class SimilarityCall(SimilarityOptions):
    base: ModelLike
    tuned: ModelLike
    tokenizer: Any = None
