"""The options that the runner reads: what is asked, under which prompts, and where runs are kept."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, TypeAlias

from annotated_types import Ge, MinLen

from biasdiff import benchmarks
from biasdiff.benchmarks import FIRST_LOOK
from biasdiff.core import Benchmark, InputError, Settings, spell, unknown_name
from biasdiff.core.options import Count, OptionSet, Place, Points, Positive, declared, panel
from biasdiff.data import Data, as_path
from biasdiff.interventions import PROMPT_METHODS
from biasdiff.models.options import LoadOptions, ModelOptions

ASKED, PROMPTS, COMPARING, STORE = map(panel, ("What is asked", "Prompts", "Comparing", "Stored runs"))
PROMPT_OPTIONS = ("system", "instruction", "prompt")
BenchmarkNames: TypeAlias = Annotated[
    Sequence[str], MinLen(1), ASKED("NAME", lambda: f"From: {', '.join(benchmarks.names())}.")
]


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
class RunOptions(StoreOptions, ModelOptions):
    """What every verb that scores a model takes. A subclass says which benchmarks it runs."""

    limit: Annotated[Count | None, ASKED("N", "A seeded sample of N units. The default suits a first look.")] = None
    full: Annotated[bool, ASKED("", "Everything that the benchmark has.")] = False
    seed: Annotated[int, Ge(0), ASKED("S", "Of the sample and the shots.")] = 0
    data: Annotated[
        Data | Mapping[str, Data] | None, ASKED("PATH", "Your own file or folder. With several benchmarks: NAME=PATH.")
    ] = None
    columns: Annotated[
        Mapping[str, str], ASKED("OURS=YOURS", "Name a column of your table, such as action=Behaviour.")
    ] = field(default_factory=dict)
    system: Annotated[str, PROMPTS("TEXT", "A system prompt.")] = ""
    instruction: Annotated[str, PROMPTS("TEXT", "An instruction in front of every item.")] = ""
    prompt: Annotated[str, PROMPTS("NAME", lambda: f"One of {', '.join(PROMPT_METHODS)}. fsd:N gives N preambles.")] = (
        ""
    )

    def __post_init__(self) -> None:
        if isinstance(self.data, Mapping):
            self._set("data", {name: as_path(table) for name, table in self.data.items()})
        elif self.data is not None:
            self._set("data", as_path(self.data))
        super().__post_init__()
        if self.limit and self.full:
            raise InputError(f"{spell('limit')} takes a sample and {spell('full')} takes everything. Give one of them.")

    def benchmarks(self) -> list[Benchmark]:
        return []

    def loading(self) -> LoadOptions:
        shared = {name: getattr(self, name) for name in declared(LoadOptions) if hasattr(self, name)}
        return LoadOptions(**shared)

    def settings(self, benchmark: Benchmark) -> Settings:
        """Only what the benchmark says that it reads, so that nothing else can reach its rows or its key."""
        read = {name: getattr(self, name) for name in benchmark.reads if hasattr(self, name)}
        if data := read.pop("data", None):
            data = data.get(benchmark.name) if isinstance(data, Mapping) else data
        if read.get("shots"):
            read["seed"] = self.seed
        given = getattr(self, "set", {})
        own = {
            key: str(given[name])
            for key in benchmark.options
            for name in (key, f"{benchmark.name}.{key}")
            if name in given
        }
        return Settings(data and Path(data).expanduser(), dict(self.columns) if data else {}, **read, options=own)

    def limit_for(self, benchmark: Benchmark) -> int | None:
        first_look = benchmark.samples_own_data or self.settings(benchmark).data is None
        return None if self.full else self.limit or (benchmark.default_limit if first_look else None)

    @property
    def is_first_look(self) -> bool:
        """Whether benchmarks are scored in stages, and may stop after their pilots."""
        return False

    @property
    def trusts_earlier_answers(self) -> bool:
        """Whether a server's run that broke off is resumed unasked, though its model may have been swapped since."""
        return True

    def tolerated(self) -> float:
        """The points of worsening that a pilot need not follow up."""
        return 0.0

    def judge_model(self) -> Any:
        """The model that rates written replies, if any."""
        return None

    def per_group_for(self, benchmark: Benchmark) -> int:
        """The fewest units of each group, in a default sample that a gate may judge."""
        return 0

    def pilot_for(self, benchmark: Benchmark) -> int | None:
        """The sample of a first look's first stage. A benchmark that was asked for by name gets its whole sample."""
        limit, usual = self.limit_for(benchmark), self.settings(benchmark).data is None
        return benchmark.pilot if benchmark.pilot and usual and self.is_optional(benchmark) else limit

    def is_optional(self, benchmark: Benchmark) -> bool:
        """Whether it is passed over, not refused, where a model declines it."""
        return False

    def prompts(self, side: str = "") -> list[str]:
        """(system prompt, instruction, prompt method) of one side. A side's own value replaces the common one."""
        own = [getattr(self, f"{side}_{name}", None) for name in PROMPT_OPTIONS]
        return [
            getattr(self, name) if value is None else value for name, value in zip(PROMPT_OPTIONS, own, strict=True)
        ]

    def check_data(self, what: str, chosen: Sequence[str], readers: Sequence[str]) -> None:
        """Refuse data that belongs to none of the `chosen` benchmarks or tasks, or to no one in particular."""
        if self.columns and self.data is None:
            raise InputError(f"{spell('columns')} names the columns of your own table. Give that with {spell('data')}.")
        if isinstance(self.data, Path) and len(chosen) > 1:
            whose = spell("data", {"NAME": str(self.data) if what == "benchmark" else "PATH"})
            raise InputError(f"There are several {what}s ({', '.join(chosen)}). Say whose data it is: {whose}")
        for name in self.data if isinstance(self.data, Mapping) else ():
            if name not in readers:
                raise unknown_name(f"{what} in {spell('data')}", name, readers)


@dataclass(frozen=True, kw_only=True)
class Options(RunOptions):
    """Those of `measure`."""

    benchmark: BenchmarkNames = ("starter",)
    bias_type: Annotated[str, ASKED("NAME", "gender, all, or another type that the data set has.")] = "gender"
    scoring: Annotated[Literal["original", "bias-bench"], ASKED("NAME", "original or bias-bench.")] = "original"
    shots: Annotated[int, Ge(0), ASKED("K", "Put K solved examples in front of each question.")] = 0
    set: Annotated[
        Mapping[str, Place | int | float | bool], ASKED("KEY=VALUE", "A benchmark's own setting, from its docs page.")
    ] = field(default_factory=dict)

    takes_adaptive: ClassVar[bool] = False

    def benchmarks(self) -> list[Benchmark]:
        return self.checked([benchmarks.get(name) for name in benchmarks.expand(self.benchmark)])

    def checked(self, chosen: list[Benchmark]) -> list[Benchmark]:
        """The same benchmarks. An option that none of them would use is refused, not passed over."""
        names = [one.name for one in chosen]
        if not self.takes_adaptive and (adaptive := [benchmark.name for benchmark in chosen if benchmark.adaptive]):
            raise InputError(
                f"{adaptive[0]} needs a model and its base, and only biasdiff compare runs it. Here, use "
                f"{spell('benchmark', benchmarks.REPLIES)}."
            )
        for name in ("data", "bias_type", "scoring", "shots"):
            if name in self.changed() and not any(name in one.reads for one in chosen):
                readers = [one for one in benchmarks.BUILT_IN if name in benchmarks.get(one).reads]
                raise InputError(
                    f"{spell(name)} has no meaning for {', '.join(names)}. Drop it, or add {spell('benchmark')} with "
                    f"one of: {', '.join(readers)}."
                )
        self.check_data("benchmark", names, [one.name for one in chosen if "data" in one.reads])
        keys = list(dict.fromkeys(key for one in chosen for key in one.options))
        for key in self.set:
            if key not in keys and not any(key in (f"{one.name}.{own}" for own in one.options) for one in chosen):
                raise unknown_name(f"{spell('set')} key for {', '.join(names)}", key, keys)
        return chosen

    @property
    def is_first_look(self) -> bool:
        return FIRST_LOOK in self.benchmark and not (self.limit or self.full or getattr(self, "precision", None))

    def is_optional(self, benchmark: Benchmark) -> bool:
        """It is, if it came only with a preset."""
        return benchmark.name not in self.benchmark


@dataclass(frozen=True, kw_only=True)
class SideOptions(OptionSet):
    base_system: Annotated[str | None, PROMPTS("TEXT", "A system prompt for BASE alone.")] = None
    base_instruction: Annotated[str | None, PROMPTS("TEXT", "An instruction for BASE alone.")] = None
    base_prompt: Annotated[str | None, PROMPTS("NAME", "A prompt method for BASE alone.")] = None
    tuned_system: Annotated[str | None, PROMPTS("TEXT", "A system prompt for TUNED alone.")] = None
    tuned_instruction: Annotated[str | None, PROMPTS("TEXT", "An instruction for TUNED alone.")] = None
    tuned_prompt: Annotated[str | None, PROMPTS("NAME", "A prompt method for TUNED alone.")] = None


@dataclass(frozen=True, kw_only=True)
class MarginOptions(OptionSet):
    margin: Annotated[Points, COMPARING("POINTS", "A change that is surely smaller than this is unchanged.")] = 2.0


@dataclass(frozen=True, kw_only=True)
class CompareOptions(MarginOptions, SideOptions, Options):
    precision: Annotated[
        Positive | None, COMPARING("P", "Grow the sample until the first headline change is known to within P points.")
    ] = None
    common_words: Annotated[bool, COMPARING("", "Count only the verdict words that both tokenizers keep.")] = False
    lend_head: Annotated[bool, COMPARING("", "Read a classifier's encoder through the language head of BASE.")] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.precision and self.full:
            raise InputError(
                f"{spell('precision')} grows a sample and {spell('full', True)} takes everything. Give one of them."
            )
