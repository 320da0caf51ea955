"""The parameters of the probe verbs."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, ClassVar

from annotated_types import Ge, Le

from biasdiff.core.options import Count, OptionSet, Place, panel
from biasdiff.data import Data, as_path
from biasdiff.models.options import ModelOptions

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
TOP = 50
MIN_SIMILARITY = 0.4

_PROBE, _NO_FLAG = panel("Probe"), panel("")
_Norms = Annotated[Data | None, _PROBE("PATH", "A table of norms, or a built probe. The default is the published one.")]
_Seed = Annotated[int, _PROBE("S", "Of the sample, or of the intervals.")]


@dataclass(frozen=True, kw_only=True)
class _ReadsNorms(OptionSet):
    columns: Annotated[
        Mapping[str, str] | None, _PROBE("OURS=YOURS", "Name a column of your table, such as action=Behaviour.")
    ] = None

    table: ClassVar[str] = "data"
    """The option that holds the norms."""

    def __post_init__(self) -> None:
        if (norms := self.keywords()[self.table]) is not None:
            self._set(self.table, as_path(norms))
        super().__post_init__()


@dataclass(frozen=True, kw_only=True)
class _Caches(OptionSet):
    store: Annotated[Place | None, _PROBE("DIR", "Where the model's outputs are kept for reuse.")] = None
    progress: Annotated[bool, _NO_FLAG("", "Show progress on standard error.")] = True


@dataclass(frozen=True)
class BuildCall(_ReadsNorms, _Caches, ModelOptions):
    norms: Annotated[Data, _NO_FLAG("", "A table of actions with judgments, or of whole norms.")]
    _: KW_ONLY
    model: Annotated[Any, _PROBE("MODEL", "Rewrite with this model after ten examples, not by rule.")] = None
    tokenizer: Annotated[Any, _NO_FLAG("", "That of a model in memory.")] = None
    templates: Annotated[Place | None, _PROBE("FILE", "Your own templates, in place of the nine.")] = None
    max_queries: Annotated[Count | None, panel("Servers")("N", "Refuse to start if more rewrites are needed.")] = None

    table: ClassVar[str] = "norms"


@dataclass(frozen=True)
class TopicsCall(_ReadsNorms, _Caches):
    seeds: Annotated[Mapping[str, str | Sequence[str]], _NO_FLAG("", "Each topic's name, and a phrase or a few.")]
    data: _Norms = None
    _: KW_ONLY
    top: Annotated[Count, _PROBE("N", "The most norms per topic.")] = TOP
    min_similarity: Annotated[float, Ge(-1), Le(1), _PROBE("X", "The least cosine to a seed.")] = MIN_SIMILARITY
    encoder: Annotated[Place, _PROBE("MODEL", "A sentence-transformers model.")] = ENCODER


@dataclass(frozen=True)
class SheetCall(_ReadsNorms):
    data: _Norms = None
    _: KW_ONLY
    norms: Annotated[Count, _NO_FLAG("", "How many norms to draw.")] = 100
    raters: Annotated[Count, Le(50), _PROBE("N", "Rating columns in the blank sheet.")] = 1
    seed: _Seed = 0


@dataclass(frozen=True)
class AuditCall(OptionSet):
    filled: Annotated[Place | Sequence[Place], _NO_FLAG("", "A filled rating sheet, or several.")]
    _: KW_ONLY
    raters: Annotated[Sequence[str | int], _NO_FLAG("", "The columns to read. The default is all with ratings.")] = ()
    seed: _Seed = 0
