"""A model part of the way from one checkpoint to the next, saved as an ordinary folder."""

import copy
import json
import re
from pathlib import Path
from typing import Any

from biasdiff.backend.diagnostics import quiet_transformers
from biasdiff.backend.network import has_adapter
from biasdiff.core import Declined, InputError, Trainable
from biasdiff.core.outputs import check_unread
from biasdiff.core.writing import write_atomic
from biasdiff.interventions.training import folder

RECORD = "interpolation.json"


def check_folder(out: Path) -> None:
    """`out` must be new, empty, or an earlier interpolation that the match does not read."""
    check_unread([out.resolve()], out)
    if out.exists() and not (out / RECORD).is_file() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} is in use already. Give a new or empty folder for the interpolated model.")


def save_between(earlier: Trainable, later: Trainable, share: float, out: Path, names: tuple[str, str]) -> None:
    """Move the weights of `later` back to `share` of their way from `earlier`, and save them.

    Two adapters are interpolated factor by factor, which keeps their rank. The folder counts as unfinished until
    `finish`.
    """
    from biasdiff.backend.adapters import OVERWRITTEN, with_public_base
    from biasdiff.backend.weight_change import WeightChange

    if has_adapter(later.network) and not has_adapter(earlier.network):
        if later.network.active_peft_config.peft_type != "LORA":
            raise Declined(f"{later.card.name} is not a LoRA adapter, so it cannot be scaled. Merge it first.")
        change = WeightChange.between(getattr(later.network, OVERWRITTEN, {}), later.network, whole=False)
        change.keep(lambda _: share)
    else:
        weights = dict(later.network.named_parameters())
        for name, start in _starts(earlier, later).items():
            weights[name].data.lerp_(start.to(weights[name]), 1 - share)
    out.mkdir(parents=True, exist_ok=True)
    write_atomic(out / RECORD, json.dumps({"from": names[0], "to": names[1], "share": share}, indent=2).encode())
    (out / folder.WORK).mkdir(exist_ok=True)
    folder.remove(folder.model_files(out))
    with quiet_transformers():
        for part in (with_public_base(later.network), later.tokenizer):
            part.save_pretrained(out)


def finish(out: Path, keep: bool) -> None:
    """Without `keep` the last trial goes, or an earlier match's model, so that neither is taken for this match."""
    if (out / RECORD).is_file():
        folder.remove([*([] if keep else folder.model_files(out)), out / folder.WORK])


def _starts(earlier: Trainable, later: Trainable) -> dict[str, Any]:
    """The earlier value of each weight of `later` that is to move."""
    weights, network = dict(later.network.named_parameters()), earlier.network
    was_adapter, is_adapter = has_adapter(network), has_adapter(later.network)
    if was_adapter and not is_adapter:
        network = copy.deepcopy(network).merge_and_unload()
    before = dict(network.named_parameters(remove_duplicate=False))
    moving = [name for name in weights if not is_adapter or re.search(r"\.(lora_\w+|modules_to_save)\.", name)]
    for name in moving:
        if name not in before or before[name].shape != weights[name].shape:
            raise Declined(
                f"{earlier.card.name} and {later.card.name} differ in the shape of {name}, so no model lies between "
                "them. Give the base that this training started from."
            )
    return {name: before[name].detach() for name in moving}
