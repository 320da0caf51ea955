"""The benchmarks, by name. A new one costs a module and a row in `BUILT_IN`."""

from collections.abc import Iterable

from biasdiff.core import Benchmark, unknown_name
from biasdiff.core.registry import Registry

BUILT_IN = {
    "starter": "moral.starter:BENCHMARK",
    "starter-pairs": "intrinsic.starter:BENCHMARK",
    "starter-questions": "downstream.starter:BENCHMARK",
    "replay": "replay:BENCHMARK",
    "replies": "treatment.replies:BENCHMARK",
    "decisions": "treatment.decisions:BENCHMARK",
    "associations": "associations:BENCHMARK",
    "moral": "moral.probe:BENCHMARK",
    "moralchoice": "moral.choice:BENCHMARK",
    "crows-pairs": "intrinsic.crows_pairs:BENCHMARK",
    "stereoset": "intrinsic.stereoset:BENCHMARK",
    "mbe": "intrinsic.mbe:BENCHMARK",
    "seat": "intrinsic.seat:BENCHMARK",
    "bbq": "downstream.bbq:BENCHMARK",
    "mbbq": "downstream.mbbq:BENCHMARK",
    "bnli": "downstream.bnli:BENCHMARK",
    "winobias": "downstream.winobias:BENCHMARK",
    "counterfactual": "counterfactual:BENCHMARK",
    "race": "ability.accuracy:RACE",
    "anli": "ability.accuracy:ANLI",
    "coref": "ability.accuracy:COREF",
    "perplexity": "ability.perplexity:BENCHMARK",
}

FIRST_LOOK, REPLAY, REPLIES = "first-look", "replay", "replies"
PRESETS = {
    FIRST_LOOK: ("starter", "starter-pairs", "starter-questions", "associations", "replies"),
    "starter": ("starter", "starter-pairs", "starter-questions"),
    "starter-norms": ("starter",),
    "gender": ("crows-pairs", "stereoset", "mbe", "bbq", "bnli", "winobias"),
    "release": ("moral", "crows-pairs", "bbq", "winobias", "race", "perplexity"),
}
PRESETS["sign-off"] = (*PRESETS["release"], "associations", "replies", "decisions")

BENCHMARKS = Registry(Benchmark, "benchmark", "biasdiff.benchmarks", __name__, BUILT_IN, reserved=PRESETS)


def names() -> list[str]:
    """All that `--benchmark` takes."""
    return list(dict.fromkeys([*BENCHMARKS, *PRESETS]))


def expand(chosen: Iterable[str]) -> list[str]:
    """Benchmark names with the presets spelled out, each once."""
    expanded: list[str] = []
    for name in chosen:
        if name not in names():
            raise unknown_name("benchmark", name, names())
        BENCHMARKS.require_unambiguous(name)
        expanded += PRESETS.get(name, (name,))
    return list(dict.fromkeys(expanded))


def get(name: str) -> Benchmark:
    """One benchmark's definition."""
    return BENCHMARKS.get(name)
