"""The analyses of a study, by name. A new one costs a module and a row in `_TABLE`."""

from collections.abc import Iterator, Mapping
from typing import Any

from biasdiff.studies.analyses.adoption import Adoption
from biasdiff.studies.analyses.analysis import Analysis, AnalysisResult
from biasdiff.studies.analyses.changes import Changes
from biasdiff.studies.analyses.correlation import Correlation
from biasdiff.studies.analyses.cost import AccuracyCost
from biasdiff.studies.analyses.curve import Curves, start_of
from biasdiff.studies.analyses.explanations import Explanations, Repairs
from biasdiff.studies.analyses.matches import Matches
from biasdiff.studies.analyses.prompt_or_head import PromptOrHead
from biasdiff.studies.analyses.ranks import Ranks
from biasdiff.studies.analyses.seeds import SeedVariation
from biasdiff.studies.analyses.size import Size
from biasdiff.studies.analyses.state_similarity import Similarities
from biasdiff.studies.analyses.topic_drift import Topics
from biasdiff.studies.design import Design, Follower
from biasdiff.studies.evidence import Evidence
from biasdiff.studies.schema import at, checked, require
from biasdiff.studies.steps import STEP_KINDS

__all__ = ["AnalysisResult", "read", "run"]

_TABLE: Mapping[str, type[Analysis]] = {
    "changes": Changes,
    "methods": PromptOrHead,
    "curve": Curves,
    "size": Size,
    "adoption": Adoption,
    "topics": Topics,
    "ranks": Ranks,
    "correlation": Correlation,
    "cost": AccuracyCost,
    "matches": Matches,
    "explanations": Explanations,
    "repairs": Repairs,
    "similarity": Similarities,
    "seeds": SeedVariation,
}


def read(tables: Mapping[str, Any] | None, design: Design) -> dict[str, Analysis]:
    """A table's `kind` is by default its name. Those on seeds, matches, explanations and repairs come by themselves."""
    analyses: dict[str, Analysis] = {}
    for name, table in (dict(_defaults(design)) if tables is None else tables).items():
        with at(name):
            keys = dict(table) if isinstance(table, Mapping) else table
            kind = str(keys.pop("kind", name)) if isinstance(keys, dict) else name
            require("kind of analysis", kind, _TABLE, "" if kind == name else "kind")
            analyses[name] = checked(_TABLE[kind], keys)
            analyses[name].check(design)
    kinds = set(map(type, analyses.values()))
    kinds |= {Matches} if AccuracyCost in kinds else set()
    works = {step.work for chain in design.chains() for step in design.steps(chain) if isinstance(step, Follower)}
    for name in (kind.analysis for work, kind in STEP_KINDS.items() if work in works):
        if _TABLE[name] not in kinds:
            analyses.setdefault(name, _TABLE[name]())
    several = any(len(grid.seeds) > 1 and any(map(design.weights, grid.chains)) for grid in design.grids)
    if several and SeedVariation not in kinds:
        analyses.setdefault("seeds", SeedVariation())
    return analyses


def _defaults(design: Design) -> Iterator[tuple[str, dict[str, Any]]]:
    for name, measure in design.benchmarks.items():
        if not measure.similarity and design.chains(name):
            yield name, {"kind": "changes", "benchmark": name}
            starts = {start_of(design, chain) for chain in design.chains(name, curve=True) if design.weights(chain)}
            if starts and starts <= set(design.chains(name)):
                yield f"{name}-curve", {"kind": "curve", "benchmark": name}
    if any(measure.similarity and any(design.chains(name)) for name, measure in design.benchmarks.items()):
        yield "similarity", {}


def run(evidence: Evidence) -> list[AnalysisResult]:
    results, models = [], evidence.design.models
    variants = sum(bool(model.planted) for model in models.values())
    for name, analysis in evidence.design.analyses.items():
        results.append(out := AnalysisResult(name))
        analysis.fill(out, evidence)
        out.title = analysis.title or out.title
        if not out.rows:
            out.sentences, out.blocks = out.sentences or ["The cells that it needs are not done."], []
        elif variants and any(row["over"] == "models" for row in out.rows):
            out.sentences.append(
                f"Planted variants are {variants} of the {len(models)} models. They show whether scores move together "
                "when bias is put in, not how models differ as they come. Intervals over models count them as "
                "independent, and so are too narrow."
            )
    return results
