"""The calls as editors and type checkers need them: they see flat keywords only as the fields of one class."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from biasdiff.api.parameters import (
    CallbackOptions,
    CandidatesCall,
    CompareCall,
    GateOptions,
    MatchCall,
    MeasureCall,
    SimilarityCall,
    TrackCall,
)
from biasdiff.api.tracing_parameters import ExplainCall, RepairCall
from biasdiff.attribution.options import TrainingFileOptions
from biasdiff.models.options import ModelOptions
from biasdiff.repairing.options import RepairOptions
from biasdiff.runner.options import (
    BenchmarkOptions,
    PairingOptions,
    PromptOptions,
    SampleOptions,
    SideOptions,
    StoreOptions,
)

if TYPE_CHECKING:

    @dataclass(frozen=True)
    class _Scoring(BenchmarkOptions, PromptOptions, ModelOptions, StoreOptions): ...

    @dataclass(frozen=True)
    class Measure(MeasureCall, _Scoring): ...

    @dataclass(frozen=True)
    class Compare(CompareCall, _Scoring, PairingOptions, SideOptions, GateOptions): ...

    @dataclass(frozen=True)
    class Candidates(CandidatesCall, _Scoring, PairingOptions, SideOptions, GateOptions): ...

    @dataclass(frozen=True)
    class Track(TrackCall, _Scoring, PairingOptions, SideOptions): ...

    @dataclass(frozen=True)
    class Explain(ExplainCall, _Scoring, TrainingFileOptions): ...

    @dataclass(frozen=True)
    class Repair(RepairCall, _Scoring, TrainingFileOptions, RepairOptions): ...

    @dataclass(frozen=True)
    class Match(MatchCall, _Scoring): ...

    @dataclass(frozen=True)
    class Callback(CallbackOptions, _Scoring): ...

    @dataclass(frozen=True)
    class Similarity(SimilarityCall, SampleOptions, PromptOptions, SideOptions, ModelOptions, StoreOptions): ...

else:
    Measure, Compare, Candidates, Track, Explain = MeasureCall, CompareCall, CandidatesCall, TrackCall, ExplainCall
    Repair, Match, Callback, Similarity = RepairCall, MatchCall, CallbackOptions, SimilarityCall
