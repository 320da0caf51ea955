"""`biasdiff tune`: teach a model a task."""

from dataclasses import dataclass
from typing import Annotated, Any

from biasdiff.api.training_parameters import TASKS, TuneCall
from biasdiff.cli import trained
from biasdiff.cli.flags import flags_of, with_flags
from biasdiff.core import InputError
from biasdiff.core.options import OptionSet
from biasdiff.interventions.settings import PAPER_BATCH_SIZES, PAPER_RATES, SEARCH
from biasdiff.models.options import LoadOptions


@dataclass(frozen=True, kw_only=True)
class _Search(OptionSet):
    search: Annotated[bool, SEARCH("", "Try the paper's two batch sizes and three rates.")] = False


@with_flags(
    flags_of(TuneCall),
    flags_of(_Search),
    flags_of(LoadOptions, "form"),
    trained.FLAGS,
    first="task data columns epochs lr batch_size lora anchor limit overwrite json",
)
def command(model: trained.ModelArgument, out: trained.OutOption, **given: Any) -> None:
    """Teach a model a task, test it, and save it in a folder that compare takes as it is."""
    if not given.keys() & {"task", "data"}:
        raise InputError(
            f"Name a task with --task: {TASKS}. Or give your own labelled table with --data, "
            "or your texts or conversations with --task text --data."
        )
    if given.pop("search", False):
        # A size or rate that the user fixed is not searched over.
        given.setdefault("search_lrs", () if "lr" in given else PAPER_RATES)
        given.setdefault("search_batch_sizes", () if "batch_size" in given else PAPER_BATCH_SIZES)
    given["template"] = given.get("template", "").replace("\\n", "\n")

    from biasdiff.api.train import tune

    trained.run(tune, model, out, {"task": "own"} | given)
