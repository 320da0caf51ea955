"""What an analysis asks of a study's file, before anything runs."""

from collections.abc import Sequence

from biasdiff.core import Metric
from biasdiff.studies.design import Chain, Design, chain_text
from biasdiff.studies.schema import StudyFileError, require

GUESSING = ("near-chance", "uninformative", "guessed-languages")
"""The codes of the notes by which a benchmark says that a model cannot do its task."""


def metric_of(design: Design, benchmark: str, name: str | None = None, key: str = "") -> Metric:
    """By default the benchmark's first headline metric. An unknown one is refused at `key`."""
    metrics = {metric.name: metric for metric in design.benchmarks[benchmark].definition.metrics}
    if name is None:
        return next(metric for metric in metrics.values() if metric.headline)
    require("metric", name, metrics, key)
    return metrics[name]


def check_scored(design: Design, benchmark: str, chains: Sequence[Chain] = ((),), key: str = "benchmark") -> None:
    """Require that it is one of the file's benchmarks, and that a grid scores these chains on it."""
    require("benchmark", benchmark, [name for name, spec in design.benchmarks.items() if not spec.similarity], key)
    for chain in chains:
        if chain not in design.chains(benchmark):
            raise StudyFileError(
                key, f'It needs "{chain_text(chain)}" on {benchmark}, and no grid has that. Add it to one.'
            )


def check_moral(design: Design, benchmark: str) -> None:
    if design.benchmarks[benchmark].benchmark not in ("moral", "starter"):
        raise StudyFileError(
            "benchmark", f"{benchmark} has no norms in several wordings. Name a table of moral or starter."
        )
