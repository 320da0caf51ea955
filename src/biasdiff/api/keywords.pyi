"""For editors and type checkers, which see a verb's flat keywords only as the fields of one class. It is never run."""

from dataclasses import dataclass

from biasdiff.api.callback import CallbackOptions
from biasdiff.api.parameters import (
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
