"""Take back a share of the weight change: everywhere alike (as WiSE-FT does), or most where it carries the drift."""

from collections.abc import Callable, Mapping
from functools import partial

from biasdiff.core import spell
from biasdiff.interventions.repairs.method import Candidate, RepairJob, RepairMethod, save_model


def _start(job: RepairJob, by_layer: bool) -> Callable[[float], Candidate]:
    model = job.open_tuned()
    change = job.change_of(model)
    shares = {name: _share(name, job.blame.layers) if by_layer and job.blame else 1.0 for name in change.moved}

    def at(strength: float) -> Candidate:
        change.keep(lambda name: 1 - min(1.0, strength * shares[name]))
        return Candidate(model, partial(save_model, model.network, model.tokenizer))

    return at


def _share(parameter: str, layers: Mapping[str, float]) -> float:
    """Its layer's part in the drift, against the largest part."""
    from biasdiff.backend.weight_change import layer_of

    return max(layers.get(layer_of(parameter), 0.0), 0.0) / max(layers.values())


def _needs_bare_base(job: RepairJob) -> str | None:
    if job.is_adapter and not job.is_lora_on_base:
        return "Scaling this adapter down does not lead to BASE, whose weights are not those below it."
    return None


def _needs_blame(job: RepairJob) -> str | None:
    if job.blame is None or max(job.blame.layers.values(), default=0.0) <= 0:
        return (
            f"It needs the layers that carry the drift, traced with {spell('train', 'FILE')}. For a finding, name it."
        )
    return _needs_bare_base(job)


WHOLE = RepairMethod(
    name="scale",
    start=partial(_start, by_layer=False),
    strengths=(0.25, 0.5, 0.75, 0.9),
    describe=lambda strength: f"{strength:.0%} of the weight change taken back",
    declines=_needs_bare_base,
    costs_gain=True,
)
BY_LAYER = RepairMethod(
    name="scale-layers",
    start=partial(_start, by_layer=True),
    strengths=(0.5, 1.0, 2.0, 4.0),
    describe=lambda strength: f"each layer by {strength:.2g} times its relative blame",
    declines=_needs_blame,
    costs_gain=True,
)
