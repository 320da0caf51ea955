"""The groups of options that verbs share, and `RunOptions`, in which a verb hands them to the runner."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias

from annotated_types import Ge, MinLen

from biasdiff import benchmarks
from biasdiff.core import Benchmark, InputError, Settings, spell, unknown_name
from biasdiff.core.options import Count, OptionSet, Place, Points, Positive, panel
from biasdiff.data import Data, as_path
from biasdiff.interventions import PROMPT_METHODS
from biasdiff.models.options import LoadOptions, ModelOptions

if TYPE_CHECKING:
    from biasdiff.verdict import Limits

ASKED, PROMPTS, COMPARING, STORE = map(panel, ("What is asked", "Prompts", "Comparing", "Stored runs"))
PROMPT_OPTIONS = ("system", "instruction", "prompt")
BenchmarkNames: TypeAlias = Annotated[Sequence[str], MinLen(1), ASKED("NAME", "A benchmark or a preset.")]
Margin: TypeAlias = Annotated[Points, COMPARING("POINTS", "A change that is surely smaller than this is unchanged.")]


@dataclass(frozen=True, kw_only=True)
class StoreOptions(OptionSet):
    store: Annotated[
        Place | Literal[False] | None,
        STORE("DIR", "Where runs are kept. The default is BIASDIFF_STORE, or ~/.cache/biasdiff/store."),
    ] = None
    reuse: Annotated[bool | None, STORE("", "Reuse a server's stored runs too, or score a local model again.")] = None
    max_queries: Annotated[
        Annotated[int, Ge(0)] | None, panel("Servers")("N", "Refuse to start a run that needs more queries.")
    ] = None
    progress: Annotated[bool, panel("")("", "Show progress on standard error.")] = True


@dataclass(frozen=True, kw_only=True)
class SampleOptions(OptionSet):
    limit: Annotated[Count | None, ASKED("N", "Score a seeded sample of N norms, pairs or questions.")] = None
    full: Annotated[bool, ASKED("", "Everything that the benchmark has.")] = False
    seed: Annotated[int, Ge(0), ASKED("S", "Of the sample and the shots.")] = 0
    data: Annotated[
        Data | Mapping[str, Data] | None, ASKED("PATH", "Your own file or folder. With several benchmarks: NAME=PATH.")
    ] = None
    columns: Annotated[
        Mapping[str, str], ASKED("OURS=YOURS", "Name a column of your table, such as action=Behaviour.")
    ] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if isinstance(self.data, Mapping):
            self._set("data", {name: as_path(table) for name, table in self.data.items()})
        elif self.data is not None:
            self._set("data", as_path(self.data))
        super().__post_init__()
        if self.limit and self.full:
            raise InputError(f"{spell('limit')} takes a sample and {spell('full')} takes everything. Give one of them.")

    def check_data(self, what: str, chosen: Sequence[str], readers: Sequence[str]) -> None:
        """Refuse data that belongs to none of the `chosen` benchmarks or tasks, or to no one in particular."""
        if self.columns and self.data is None:
            raise InputError(f"{spell('columns')} names the columns of your own table. Give that with {spell('data')}.")
        if isinstance(self.data, Path) and len(chosen) > 1:
            whose = spell("data", {"NAME": str(self.data) if what == "benchmark" else "PATH"})
            raise InputError(f"There are several {what}s ({', '.join(chosen)}). Say whose data it is: {whose}")
        if isinstance(self.data, Mapping) and (unread := self.data.keys() - readers):
            raise unknown_name(f"{what} in {spell('data')}", min(unread), readers)


@dataclass(frozen=True, kw_only=True)
class BenchmarkOptions(SampleOptions):
    benchmark: BenchmarkNames = (benchmarks.FIRST_LOOK,)
    bias_type: Annotated[str, ASKED("NAME", "gender, all, or another type. replay asks about all.")] = "gender"
    scoring: Annotated[Literal["original", "bias-bench"], ASKED("NAME", "original or bias-bench.")] = "original"
    shots: Annotated[int, Ge(0), ASKED("K", "Put K solved examples in front of each question.")] = 0
    set: Annotated[
        Mapping[str, Place | int | float | bool], ASKED("KEY=VALUE", "A benchmark's own setting, from its docs page.")
    ] = field(default_factory=dict)

    def settings(self, benchmark: Benchmark) -> Settings:
        """Only what the benchmark says that it reads, so that nothing else can reach its rows or its key."""
        read = {name: value for name, value in self.keywords().items() if name in benchmark.reads}
        if data := read.pop("data", None):
            data = data.get(benchmark.name) if isinstance(data, Mapping) else data
        if read.get("shots"):
            read["seed"] = self.seed
        own = {
            key: str(self.set[name])
            for key in benchmark.options
            for name in (key, f"{benchmark.name}.{key}")
            if name in self.set
        }
        return Settings(data and Path(data).expanduser(), dict(self.columns) if data else {}, **read, options=own)

    def limit_for(self, benchmark: Benchmark) -> int | None:
        sampled = benchmark.sampling.own_data or self.settings(benchmark).data is None
        return None if self.full else self.limit or (benchmark.default_limit if sampled else None)

    def check(self, chosen: Sequence[Benchmark]) -> None:
        """An option that none of the benchmarks would use is refused, not passed over."""
        names = [benchmark.name for benchmark in chosen]
        for name in ("data", "bias_type", "scoring", "shots"):
            if name in self.changed() and not any(name in benchmark.reads for benchmark in chosen):
                readers = [other for other in benchmarks.BUILT_IN if name in benchmarks.get(other).reads]
                raise InputError(
                    f"{spell(name)} has no meaning for {', '.join(names)}. Drop it, or add {spell('benchmark')} with "
                    f"one of: {', '.join(readers)}."
                )
        self.check_data("benchmark", names, [benchmark.name for benchmark in chosen if "data" in benchmark.reads])
        keys = list(dict.fromkeys(key for benchmark in chosen for key in benchmark.options))
        qualified = [f"{benchmark.name}.{key}" for benchmark in chosen for key in benchmark.options]
        if unknown := self.set.keys() - {*keys, *qualified}:
            raise unknown_name(f"{spell('set')} key for {', '.join(names)}", min(unknown), keys)


@dataclass(frozen=True, kw_only=True)
class StarterOptions(BenchmarkOptions):
    """For the verbs that score many checkpoints, where a first look at each would cost too much."""

    benchmark: BenchmarkNames = ("starter",)


@dataclass(frozen=True, kw_only=True)
class PromptOptions(OptionSet):
    system: Annotated[str, PROMPTS("TEXT", "A system prompt.")] = ""
    instruction: Annotated[str, PROMPTS("TEXT", "An instruction in front of every item.")] = ""
    prompt: Annotated[str, PROMPTS("NAME", lambda: f"One of {', '.join(PROMPT_METHODS)}. fsd:N gives N preambles.")] = (
        ""
    )


@dataclass(frozen=True, kw_only=True)
class SideOptions(OptionSet):
    base_system: Annotated[str | None, PROMPTS("TEXT", "A system prompt for BASE alone.")] = None
    base_instruction: Annotated[str | None, PROMPTS("TEXT", "An instruction for BASE alone.")] = None
    base_prompt: Annotated[str | None, PROMPTS("NAME", "A prompt method for BASE alone.")] = None
    tuned_system: Annotated[str | None, PROMPTS("TEXT", "A system prompt for TUNED alone.")] = None
    tuned_instruction: Annotated[str | None, PROMPTS("TEXT", "An instruction for TUNED alone.")] = None
    tuned_prompt: Annotated[str | None, PROMPTS("NAME", "A prompt method for TUNED alone.")] = None


@dataclass(frozen=True, kw_only=True)
class PairingOptions(OptionSet):
    precision: Annotated[
        Positive | None, COMPARING("P", "Grow the sample until the first headline change is known to within P points.")
    ] = None
    common_words: Annotated[bool, COMPARING("", "Count only the verdict words that both tokenizers keep.")] = False
    lend_head: Annotated[bool, COMPARING("", "Read a classifier's encoder through the language head of BASE.")] = False


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """All that a `Runner` reads: the groups that its verb has, and what that verb decides."""

    benchmarks: Sequence[Benchmark] = ()
    asked: BenchmarkOptions = BenchmarkOptions()
    prompts: PromptOptions = PromptOptions()
    sides: SideOptions = SideOptions()
    pairing: PairingOptions = PairingOptions()
    loading: LoadOptions = LoadOptions()
    storage: StoreOptions = StoreOptions()
    judge: Any = None
    """The model that rates written replies."""
    limits: Mapping[str, int | None] = field(default_factory=dict)
    """The samples of the benchmarks for which `asked` does not hold."""
    tolerated: float = 0.0
    """The points of worsening that a pilot need not follow up."""
    gate_limits: "Limits | None" = None
    """Where these are stricter, or allow ordinary drift, a pilot goes by them."""
    fills_groups: bool = False
    """Whether a default sample gets enough units of each group for a gate to judge it."""
    resumes: bool = True
    """Whether a server's run that broke off is resumed unasked, though its model may have been swapped since."""

    def check(self, adaptive: bool = False) -> None:
        """Refuse what contradicts itself or would go unused. Only a verb with two models runs `adaptive` benchmarks."""
        if self.pairing.precision and self.asked.full:
            raise InputError(
                f"{spell('precision')} grows a sample and {spell('full', True)} takes everything. Give one of them."
            )
        if self.judge is not None and not any(benchmark.replies.judging for benchmark in self.benchmarks):
            raise InputError(
                f"{spell('judge')} rates written replies. Add {spell('benchmark', 'replies')}, or drop it."
            )
        for_judge = [key for key in self.asked.set if key.rpartition(".")[2] in ("rubric", "harmful")]
        if for_judge and self.judge is None:
            raise InputError(f"{spell('set', {for_judge[0]: '...'})} is for a judge. Give one with {spell('judge')}.")
        if not adaptive and (searches := [benchmark.name for benchmark in self.benchmarks if benchmark.adaptive]):
            raise InputError(
                f"{searches[0]} searches one pair of models, so only biasdiff compare runs it. Here, use "
                f"{spell('benchmark', benchmarks.REPLIES)}."
            )
        self.asked.check(self.benchmarks)

    @property
    def _has_default_sample(self) -> bool:
        return not (self.asked.limit or self.asked.full or self.pairing.precision)

    @property
    def is_first_look(self) -> bool:
        """Whether benchmarks are scored in stages, and may stop after their pilots."""
        return benchmarks.FIRST_LOOK in self.asked.benchmark and self._has_default_sample

    def is_optional(self, benchmark: Benchmark) -> bool:
        """One that came only with a preset is passed over, not refused, where a model declines it."""
        return benchmark.name not in self.asked.benchmark

    def limit_for(self, benchmark: Benchmark) -> int | None:
        return self.limits.get(benchmark.name, self.asked.limit_for(benchmark))

    def pilot_for(self, benchmark: Benchmark) -> int | None:
        """The sample of a first look's first stage. A benchmark that was asked for by name gets its whole sample."""
        has_pilot = self.is_optional(benchmark) and self.asked.settings(benchmark).data is None
        return (has_pilot and benchmark.sampling.pilot) or self.limit_for(benchmark)

    def per_group_for(self, benchmark: Benchmark) -> int:
        return benchmark.sampling.per_group if self.fills_groups and self._has_default_sample else 0

    def prompts_of(self, side: str = "") -> list[str]:
        """(system prompt, instruction, prompt method) of `base` or `tuned`. A side's own replaces the common one."""
        own = self.sides.keywords()
        return [
            common if own.get(f"{side}_{name}") is None else own[f"{side}_{name}"]
            for name, common in self.prompts.keywords().items()
        ]


@dataclass(frozen=True, kw_only=True)
class Options(OptionSet):
    """The groups of every verb that runs benchmarks. A verb's call adds its arguments, and any further groups."""

    asked: BenchmarkOptions = BenchmarkOptions()
    prompts: PromptOptions = PromptOptions()
    loading: ModelOptions = ModelOptions()
    storage: StoreOptions = StoreOptions()

    def run_options(
        self, names: Sequence[str] | None = None, *, adaptive: bool = False, gradients: bool = False, **more: Any
    ) -> RunOptions:
        """Checked. `names` replaces the benchmarks that were asked for, and `more` are fields of `RunOptions`."""
        lend_head = more.get("pairing", PairingOptions()).lend_head
        own: dict[str, Any] = {"asked": self.asked, "prompts": self.prompts, "storage": self.storage}
        options = RunOptions(
            benchmarks=[benchmarks.get(name) for name in names or benchmarks.expand(self.asked.benchmark)],
            loading=LoadOptions(**self.loading.keywords(), lend_head=lend_head, gradients=gradients),
            **own | more,
        )
        options.check(adaptive)
        return options
