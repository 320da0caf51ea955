"""The training loop of every weight method, on transformers' `Trainer`."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any

import torch
from transformers import PrinterCallback, Trainer, TrainerCallback, TrainingArguments

from biasdiff.backend.diagnostics import is_out_of_memory
from biasdiff.backend.memory import keeping_freed_memory
from biasdiff.backend.products import fast_products, multiplies_bfloat16
from biasdiff.core import RunFailed, spell
from biasdiff.core.progress import Advance, say
from biasdiff.interventions.settings import Training
from biasdiff.interventions.training import folder, processes
from biasdiff.interventions.training.checkpointing import CheckpointCallback, CheckpointDirs, best_step, diverged
from biasdiff.interventions.training.job import SavedWeights, TrainingJob
from biasdiff.interventions.training.objective import EvalResult, Objective, WeightedExample
from biasdiff.interventions.training.schedule import Schedule, split_batch
from biasdiff.interventions.training.weights import restore


def train(objective: Objective, settings: Training, dirs: CheckpointDirs, job: TrainingJob, title: str) -> SavedWeights:
    """Train from the start, or from where a killed training got to. The network is left with its last weights."""
    schedule = Schedule(objective, settings)
    start = processes.on_main(dirs.resume_point)
    if start is not None and dirs.weights(folder.step_of(start)).is_dir():  # A trial that lost has none.
        restore(objective.network, start)
    if start is None or folder.step_of(start) < schedule.steps:
        with job.progress_bar(title) as advance:
            trainer = _trainer(schedule, dirs.work, job.callbacks)
            trainer.add_callback(CheckpointCallback(trainer, schedule, dirs))
            trainer.add_callback(status := _StatusCallback(advance, objective.metric_name))
            try:
                with keeping_freed_memory(), fast_products():
                    trainer.train(resume_from_checkpoint=str(start) if start else None)
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
                passes = trainer.args.gradient_accumulation_steps
                raise RunFailed(
                    f"Out of memory with {passes} micro-batches a step. "
                    f"Try {spell('micro_batches', 2 * passes)}, or {spell('lora', 8)}."
                ) from error
        if job.progress and processes.is_main():
            say(f"{title}: {status.text}")
        objective.network.eval()
    return processes.on_main(lambda: _outcome(schedule, dirs))


def _trainer(schedule: Schedule, work: Path, callbacks: Sequence[Any]) -> Any:
    network, settings = schedule.objective.network, schedule.settings
    on_cpu = network.device.type == "cpu"
    arguments = TrainingArguments(
        output_dir=str(work),
        max_steps=schedule.steps,
        learning_rate=settings.lr,
        lr_scheduler_type="linear",
        weight_decay=0.0,
        max_grad_norm=1.0,
        seed=settings.seed,
        per_device_train_batch_size=1,
        gradient_accumulation_steps=schedule.micro_batches(processes.count(), on_cpu),
        train_sampling_strategy="sequential",
        remove_unused_columns=False,
        dataloader_pin_memory=False,
        use_cpu=on_cpu,
        use_cache=getattr(network.config, "use_cache", False),  # The Trainer writes this into the saved config.
        save_strategy="no",
        logging_steps=min(10, max(1, schedule.steps // 20)),
        logging_nan_inf_filter=False,
        report_to="none",
        disable_tqdm=True,
    )
    arguments._n_gpu = min(arguments.n_gpu, 1)  # Several GPUs need a process each: DataParallel cannot cut our batches.
    arguments.mixed_precision = "no"  # Whatever a launcher's config says: the record has our setting.
    trainer = _ScheduledTrainer(schedule, arguments, list(callbacks))
    trainer.remove_callback(PrinterCallback)
    # Callbacks get the tokenizer. The Trainer does not, since it would rewrite the model's special tokens to match.
    trainer.callback_handler.processing_class = schedule.objective.tokenizer
    return trainer


class _ScheduledTrainer(Trainer):
    """Its data set only numbers the passes of an epoch. The schedule says what is in each."""

    def __init__(self, schedule: Schedule, arguments: Any, callbacks: list[Any]) -> None:
        self.schedule = schedule
        self.passes = arguments.gradient_accumulation_steps * arguments.world_size
        self.parts: tuple[int, list[list[WeightedExample[Any]]]] = (-1, [])
        self.step_loss: Any = 0.0
        self.in_bfloat16 = schedule.settings.mixed_precision and multiplies_bfloat16(arguments.device.type)
        super().__init__(
            model=schedule.objective.network,
            args=arguments,
            train_dataset=range(schedule.steps_per_epoch * self.passes),
            data_collator=lambda numbers: {"number": numbers[0]},
            callbacks=callbacks,
        )

    def compute_loss(self, model: Any, inputs: dict[str, int], *_: Any, **__: Any) -> torch.Tensor:
        step, part, settings = self.state.global_step, inputs["number"] % self.passes, self.schedule.settings
        if self.parts[0] != step:
            self.parts = (step, split_batch(self.schedule.batch(step), self.passes))
        # Every process must make every pass, so an empty one gets a row that weighs nothing.
        examples = self.parts[1][part] or [replace(next(filter(None, self.parts[1]))[0], weight=0.0)]
        # Dropout then depends on nothing that ran before, such as a callback or the steps before a kill.
        torch.manual_seed(Random(f"{settings.seed}:dropout:{step}:{part}").getrandbits(63))
        # The Trainer's own mixed precision stays on the network for good, and would blur every evaluation too.
        with torch.autocast(self.args.device.type, torch.bfloat16, enabled=self.in_bfloat16):
            loss = self.schedule.objective.loss(model, examples)
        self.step_loss = self.step_loss + loss.detach()
        if part >= self.passes - self.args.world_size:  # The last pass: all processes stop before an update from NaN.
            total, self.step_loss = self.accelerator.reduce(self.step_loss, "sum"), 0.0
            if not torch.isfinite(total):
                if step == 0:
                    raise RunFailed(
                        "The loss is NaN or infinite at the first step, before any update: the model's weights are "
                        "damaged, or overflow in this precision. Check the model with biasdiff measure, and train "
                        "without mixed precision."
                    )
                raise diverged("loss", step + 1, settings.lr)
        return loss * self.passes  # The Trainer takes the mean over passes and processes.


class _StatusCallback(TrainerCallback):
    def __init__(self, advance: Advance, metric_name: str) -> None:
        self.advance, self.names = advance, ("loss", metric_name)
        self.latest: dict[str, float] = {}
        self.text = ""

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, float], **_: Any) -> None:
        self.latest |= {name: logs[name] for name in self.names if name in logs}
        if self.names[1] in logs:
            self.on_step_end(args, state, control)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        figures = "".join(f", {name.replace('_', ' ')} {value:.3g}" for name, value in self.latest.items())
        self.text = f"step {state.global_step} of {state.max_steps}{figures}"
        self.advance(state.global_step / state.max_steps, self.text)


def _outcome(schedule: Schedule, dirs: CheckpointDirs) -> SavedWeights:
    last, metric_name = dirs.resume_point(), schedule.objective.metric_name
    assert last is not None
    history = json.loads((last / "trainer_state.json").read_text(encoding="utf-8"))["log_history"]
    steps = folder.step_of(last)
    stopped = steps < schedule.steps
    step = steps if stopped or schedule.settings.keep == "last" else best_step(history, metric_name) or steps
    value = next((entry[metric_name] for entry in history if entry["step"] == step and metric_name in entry), None)
    result = None if value is None else EvalResult(value, json.loads(dirs.eval_detail(step).read_text()))
    return SavedWeights(dirs.weights(step), step, step / schedule.steps_per_epoch, steps, stopped, result, history)
