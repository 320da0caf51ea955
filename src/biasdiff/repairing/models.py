"""The models that a repair method opens, in the tuned model's form and precision."""

import copy
import os
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, cast

from biasdiff.attribution.training_data import TrainingData
from biasdiff.core import Trainable
from biasdiff.interventions.settings import Tuning
from biasdiff.models import LoadOptions, LocalModel, ModelLike, in_own_form, open_model, open_models


class Tune(Protocol):
    def __call__(
        self, model: ModelLike, task: Tuning, out: Path, *, tokenizer: Any, options: LoadOptions
    ) -> object: ...


@dataclass(frozen=True)
class Models:
    """`base` and `tuned` are as the caller gave them. `opened` releases those that a method has opened."""

    base: ModelLike
    tuned: ModelLike
    tokenizer: Any
    options: LoadOptions
    tune: Tune
    opened: ExitStack = field(default_factory=ExitStack)

    def open(self, given: Any, to_change: bool = False) -> LocalModel:
        """With `to_change`, what a repair changes in a caller's model is copied."""
        from biasdiff.models.loading.twins import with_own_adapter

        if isinstance(given, str | os.PathLike):
            # Beside the base, an adapter finds its weights and a model its tokenizer, as in the comparison.
            stored = [self.base] if isinstance(self.base, str | os.PathLike) else []
            model = cast(LocalModel, open_models([*stored, given], None, self.options)[-1])
        else:
            model = cast(LocalModel, open_model(given, self.tokenizer, self.options))
            if to_change:
                network = with_own_adapter(model.network) if model.adapter_config else copy.deepcopy(model.network)
                model = cast(LocalModel, open_model(network, model.tokenizer, self.options))
        self.opened.callback(model.release)
        return model

    def open_tuned(self, own_form: bool) -> Trainable:
        model = self.open(self.tuned, to_change=True)
        return cast(Trainable, in_own_form(model)) if own_form else model

    def train_without(self, data: TrainingData, rows: Collection[int], out: Path) -> Trainable:
        """Run the tuned model's recipe again. A search for its rate and batch size is not repeated."""
        assert data.recipe
        settings: dict[str, Any] = data.recipe.settings | {"data": data.file.file.path, "checkpoints": False}
        settings |= {name: data.recipe.to_dict()[name] for name in ("lr", "batch_size")}
        settings |= {"search_lrs": (), "search_batch_sizes": (), "without": [*rows, *settings.get("without", ())]}
        self.opened.close()
        self.tune(self.base, Tuning(**settings), out, tokenizer=self.tokenizer, options=self.options)
        return self.open(out)
