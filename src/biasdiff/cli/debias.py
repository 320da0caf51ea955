"""`biasdiff debias`: debias a model's weights."""

from typing import Any

from biasdiff.api.training_parameters import DebiasCall
from biasdiff.cli import trained
from biasdiff.cli.flags import flags_of, with_flags
from biasdiff.core import InputError
from biasdiff.interventions import WEIGHT_METHODS


@with_flags(flags_of(DebiasCall), trained.FLAGS, first="method data epochs lr batch_size lora limit overwrite json")
def command(model: trained.ModelArgument, out: trained.OutOption, **given: Any) -> None:
    """Train a model against gender bias, and save it in a folder that compare takes as it is."""
    if "method" not in given:
        raise InputError(f"Name a method with --method: {', '.join(WEIGHT_METHODS)}.")

    from biasdiff.api.train import debias

    trained.run(debias, model, out, given)
