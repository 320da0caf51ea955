"""The callback that evaluates after each epoch, keeps checkpoints, and leaves one full save to resume from."""

import json
import math
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from transformers import TrainerCallback

from biasdiff.backend.network import has_adapter
from biasdiff.core import RunFailed
from biasdiff.interventions.training import folder, processes
from biasdiff.interventions.training.record import TrainingRecord
from biasdiff.interventions.training.schedule import Schedule

SECONDS_BETWEEN_SAVES = 120.0
"""The most work that a kill costs, unless saving is slow."""
WORK_PER_SAVE = 20
"""Where it is, this many times as long is spent on training."""

_COMPLETE = "whole"
_ONLY_TO_RESUME = ("*.pt", "*.pth", "*.bin", "README.md", "zero_to_fp32.py", _COMPLETE)


@dataclass(frozen=True)
class CheckpointDirs:
    """`work` is private to one training. Its checkpoints appear in `checkpoint_dir`, each with a copy of `record`."""

    work: Path
    checkpoint_dir: Path
    record: TrainingRecord

    def resume_point(self) -> Path | None:
        """The last save that was written to its end."""
        return next((path for path in reversed(folder.checkpoints(self.work)) if (path / _COMPLETE).exists()), None)

    def weights(self, step: int) -> Path:
        return self.work / f"weights-{step}"

    def eval_detail(self, step: int) -> Path:
        return self.work / f"review-{step}.json"


def best_step(history: list[dict[str, Any]], metric_name: str) -> int | None:
    """The step with the best evaluation; of equals, the later one."""
    sign = 1 if metric_name.endswith("accuracy") else -1
    scores = [(sign * entry[metric_name], entry["step"]) for entry in history if metric_name in entry]
    return max(scores)[1] if scores else None


def diverged(what: str, step: int, lr: float) -> RunFailed:
    return RunFailed(f"The {what} became NaN or infinite at step {step}. Lower the learning rate, which is {lr:g}.")


class CheckpointCallback(TrainerCallback):
    """It goes after the user's callbacks, so that a save holds what they logged and sees whether they said stop."""

    def __init__(self, trainer: Any, schedule: Schedule, dirs: CheckpointDirs) -> None:
        self.trainer, self.schedule, self.dirs = trainer, schedule, dirs
        self.objective, self.settings = schedule.objective, schedule.settings
        self.saving_since = 0.0
        self.next_save = time.monotonic() + SECONDS_BETWEEN_SAVES

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        done = state.global_step
        overdue = processes.on_main(lambda: time.monotonic() >= self.next_save)
        if self.schedule.ends_epoch(done) or control.should_training_stop:
            control.should_log = True  # `on_epoch_end` follows at once, and saves.
        elif overdue or control.should_save or (self.settings.checkpoints and self.schedule.is_checkpoint(done)):
            self._ask_to_save(done, control)

    def on_epoch_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        done = state.global_step
        self._ask_to_save(done, control)
        if self.schedule.ends_epoch(done):
            result = self.objective.evaluate()
            if not math.isfinite(result.value):
                raise diverged("held-out loss", done, self.settings.lr)
            processes.on_main(lambda: self.dirs.eval_detail(done).write_text(json.dumps(result.detail)))
            self.trainer.log({self.objective.metric_name: result.value})
            self.saving_since = time.monotonic()

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        processes.on_main(lambda: self._publish(state))
        now = time.monotonic()
        self.next_save = now + max(SECONDS_BETWEEN_SAVES, WORK_PER_SAVE * (now - self.saving_since))

    def _ask_to_save(self, done: int, control: Any) -> None:
        trained = (weight for weight in self.objective.network.parameters() if weight.requires_grad)
        if not all(torch.isfinite(weight).all() for weight in trained):
            raise diverged("weights", done, self.settings.lr)
        control.should_save = True
        self.saving_since = time.monotonic()

    def _publish(self, state: Any) -> None:
        done, dirs, network = state.global_step, self.dirs, self.objective.network
        saved = dirs.work / f"checkpoint-{done}"
        self.objective.tokenizer.save_pretrained(saved)
        if has_adapter(network) and network.active_peft_config.task_type == "SEQ_CLS":
            network.config.save_pretrained(saved)  # An adapter's own file has no place for the labels.
        folder.write_record(saved, dirs.record.updated(status="checkpoint", step=done, epoch=state.epoch))
        light = [file for file in saved.iterdir() if file.is_file() and not any(map(file.match, _ONLY_TO_RESUME))]
        folder.publish(light, dirs.weights(done), dirs.work / "draft")
        if self.settings.checkpoints and self.schedule.is_checkpoint(done):
            folder.publish(light, dirs.checkpoint_dir / saved.name, dirs.work / "draft")
        (saved / _COMPLETE).touch()
        best = best_step(state.log_history, self.objective.metric_name) if self.settings.keep == "best" else None
        needed = {saved, dirs.weights(done), dirs.weights(best or done)}
        folder.remove({*folder.checkpoints(dirs.work), *dirs.work.glob("weights-*")} - needed)
