"""What every debiasing method shares: its corpus, its gendered words, and the way to train or to save."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from biasdiff.core import ALL, Declined, Source, Trainable, seeded_order
from biasdiff.data import user_file
from biasdiff.data.datasets.corpus import open_corpus
from biasdiff.data.text.swapping import Swapper, gender_swapper
from biasdiff.interventions import WEIGHT_METHODS
from biasdiff.interventions.methods.lines import require_gendered
from biasdiff.interventions.settings import Debiasing
from biasdiff.interventions.training import folder, processes
from biasdiff.interventions.training.job import MethodResult, SavedWeights, TrainingJob, run
from biasdiff.interventions.training.objective import Objective
from biasdiff.interventions.training.record import TrainingRecord

# WikiText's test split is left alone, since perplexity is measured on it.
DEFAULT_CORPORA = ("novels", "wikitext-valid")

_STAND_IN = "old novels and WikiText stand in for the methods' own corpora, Wikipedia and News Commentary"


@dataclass(frozen=True)
class DebiasingRun:
    """What a `WeightMethod` is given. `model` is a copy that it may change, and `sentences` are in a seeded order."""

    settings: Debiasing
    model: Trainable
    sentences: Sequence[str]
    swapper: Swapper
    job: TrainingJob
    _record: TrainingRecord

    def fits(self, text: str) -> bool:
        """Whether a sentence is within `max_tokens` and the model's window."""
        most = min(self.settings.max_tokens, (self.model.card.window or self.settings.max_tokens + 1) - 1)
        return len(self.model.tokenizer(text, split_special_tokens=True, verbose=False)["input_ids"]) <= most

    def trainable_network(self) -> Any:
        """The model's network with gradients on, or under a new adapter if `lora` is set."""
        return self.job.trainable_network(self.model, self.settings)

    def train(self, objective: Objective) -> SavedWeights:
        """Run the training loop, with its checkpoints, or resume it."""
        from biasdiff.interventions.training.checkpointing import CheckpointDirs
        from biasdiff.interventions.training.loop import train

        self.job.claim_folder(self._record)
        dirs = CheckpointDirs(self.job.out / folder.WORK, self.job.out, self._record)
        return train(objective, self.settings, dirs, self.job, "Training")

    def save(self, network: Any) -> SavedWeights:
        """Keep a network that was changed without training. Files that are added to its folder are kept too."""
        self.job.claim_folder(self._record)
        weights = self.job.out / folder.WORK / "weights-0"
        processes.on_main(lambda: [part.save_pretrained(weights) for part in (network, self.model.tokenizer)])
        return SavedWeights(weights)

    def loss_rows(self, before: float, outcome: SavedWeights, n: int) -> list[dict[str, Any]]:
        """Result rows for the loss on `n` held-out sentences, before and after the training."""
        values = {"held_out_loss_before": before, "held_out_loss": outcome.evaluation and outcome.evaluation.value}
        return [
            {"benchmark": self.settings.method, "metric": name, "group": ALL}
            | {"value": value, "low": None, "high": None, "n": n}
            for name, value in values.items()
        ]


def own_sources(settings: Debiasing) -> list[Source]:
    """The files that a method's own settings name."""
    return [user_file(path).source for path in settings.own_options().changed().values() if isinstance(path, Path)]


def debias(job: TrainingJob, settings: Debiasing) -> tuple[TrainingRecord, bool]:
    """The training's record, and whether it was finished before."""
    if job.card.kind == "classifier":
        raise Declined(f"{job.card.name} has no language head. Debias its base model, and then tune that again.")
    method, data = WEIGHT_METHODS.get(settings.method), settings.data
    swapper = gender_swapper(names=settings.names, pairs=None if settings.pairs is None else Path(settings.pairs))
    if data is None:
        corpora = [open_corpus(name) for name in DEFAULT_CORPORA]
        sources = [
            replace(source, origin="stand-in", remark=_STAND_IN) for corpus in corpora for source in corpus.sources
        ]
    else:
        corpora = [open_corpus(Path(data) if Path(data).exists() else data, settings.columns)]
        sources = list(corpora[0].sources)
        paragraphs = (paragraph for document in corpora[0].documents for paragraph in document.paragraphs)
        require_gendered(paragraphs, swapper, f"The corpus {data}")
    sources += [*swapper.sources, *method.sources(settings), *own_sources(settings)]

    def work(record: TrainingRecord) -> MethodResult:
        # WikiText has <unk> where a rare word was: a model should not learn to write that.
        texts = (text for corpus in corpora for text in corpus.sentences() if " " in text and "<unk>" not in text)
        sentences = seeded_order(texts, settings.seed)
        require_gendered(sentences, swapper, "Outside one-word lines and those with <unk>, the corpus")
        return method.fit(DebiasingRun(settings, job.open(), sentences, swapper, job, record))

    return run(job, "debias", settings, sources, work)
