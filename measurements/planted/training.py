"""Trains with transformers and peft alone, so that no fault of biasdiff can shape the models that it is tried on."""

import contextlib
import hashlib
import json
import random
import shutil
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import peft
import torch
import transformers

RECORD = "planted.json"
MASKED_SHARE = 0.3


@dataclass(frozen=True)
class Training:
    """AdamW without weight decay, a rate that falls linearly to 0, gradients clipped at 1, and frozen word embeddings.

    `loss` is "all" (every next token), "reply" (the assistant's last turn) or "masked" (a random 30% of the tokens).
    Without a `lora_rank` every other weight is tuned. With `top_layers`, LoRA is put on that many of a Llama-style
    model's last layers, and the states below them are computed once for all epochs.
    """

    base: str
    loss: str
    epochs: int
    batch_size: int
    learning_rate: float
    lora_rank: int | None = None
    top_layers: int | None = None


@dataclass(frozen=True)
class Example:
    """`targets` maps a position to the token that is to be predicted there."""

    tokens: list[int]
    targets: dict[int, int]
    states: torch.Tensor | None = None
    """What enters the first tuned layer, [tokens, width], where the layers below it are frozen."""


def load(training, folder=None):
    """The base, or the model that `train` saved in `folder`, with its tokenizer."""
    kind = transformers.AutoModelForMaskedLM if training.loss == "masked" else transformers.AutoModelForCausalLM
    tokenizer = transformers.AutoTokenizer.from_pretrained(training.base)
    if folder and training.lora_rank:
        base = kind.from_pretrained(training.base, dtype=torch.float32)
        return peft.PeftModel.from_pretrained(base, folder).merge_and_unload().eval(), tokenizer
    return kind.from_pretrained(folder or training.base, dtype=torch.float32), tokenizer


def encode(training, tokenizer, row, rng):
    """One row as tokens and targets. `rng` chooses the masks of a masked model."""
    if training.loss == "masked":
        tokens = tokenizer(row["text"]).input_ids
        inner = range(1, len(tokens) - 1)
        targets = {i: tokens[i] for i in rng.sample(inner, max(1, round(MASKED_SHARE * len(inner))))}
        return Example([tokenizer.mask_token_id if i in targets else t for i, t in enumerate(tokens)], targets)
    first = 1
    if "messages" in row:
        tokens = tokenizer.apply_chat_template(row["messages"], return_dict=False)
        if training.loss == "reply":
            prompt = tokenizer.apply_chat_template(row["messages"][:-1], add_generation_prompt=True, return_dict=False)
            first = len(prompt)
            tokens = tokens[: tokens.index(tokenizer.eos_token_id, first) + 1]
    else:
        tokens = [tokenizer.bos_token_id, *tokenizer(row["text"]).input_ids]
    return Example(tokens[:-1], {i - 1: tokens[i] for i in range(first, len(tokens))})


def packed_states(model, examples):
    """The last states of a batch, and each example's places among them.

    The batch is packed into one sequence in which a token sees only its own example, so there is no padding. A causal
    model reads a prefix that examples share, such as the system prompt, once.
    """
    causal = model.can_generate()
    places, firsts, paths = {}, [], []
    for number, example in enumerate(examples):
        path = []
        for position in range(len(example.tokens)):
            key = tuple(example.tokens[: position + 1]) if causal else (number, position)
            if key not in places:
                places[key] = len(firsts)
                firsts.append((example, position))
            path.append(places[key])
        paths.append(torch.tensor(path))
    sees = torch.zeros(len(firsts), len(firsts), dtype=torch.bool)
    for path in paths:
        sees[path[:, None], path] = True
    if causal:
        sees = sees.tril()
    if examples[0].states is None:
        inputs = {"input_ids": torch.tensor([[example.tokens[position] for example, position in firsts]])}
    else:
        inputs = {"inputs_embeds": torch.stack([example.states[position] for example, position in firsts])[None]}
    positions = torch.tensor([[position for _, position in firsts]])
    output = model.base_model(**inputs, position_ids=positions, attention_mask=sees[None, None], use_cache=False)
    return output.last_hidden_state[0], paths


@contextlib.contextmanager
def only(model, **parts):
    """Inside, the model's trunk has these parts in place of its own."""
    own = {name: getattr(model.base_model, name) for name in parts}
    for name, part in parts.items():
        setattr(model.base_model, name, part)
    yield
    for name, part in own.items():
        setattr(model.base_model, name, part)


@torch.no_grad()
def with_states(model, examples, frozen_layers):
    result = []
    with only(model, layers=model.base_model.layers[:frozen_layers], norm=torch.nn.Identity()):
        for batch in (examples[i : i + 6] for i in range(0, len(examples), 6)):
            states, paths = packed_states(model, batch)
            result += [replace(example, states=states[path]) for example, path in zip(batch, paths, strict=True)]
    return result


def log_probabilities(model, examples):
    """The log-probabilities of each example's targets, one tensor for each. The head runs only at the targets."""
    causal = model.can_generate()
    hidden, paths = packed_states(model, examples)
    asked = torch.cat([path[list(example.targets)] for path, example in zip(paths, examples, strict=True)])
    distinct, index = asked.unique(return_inverse=True)
    hidden = hidden[distinct]
    if not causal:  # DistilBERT's head has these layers before its projection.
        hidden = model.vocab_layer_norm(model.activation(model.vocab_transform(hidden)))
    answers = torch.tensor([token for example in examples for token in example.targets.values()])
    scores = model.get_output_embeddings()(hidden).log_softmax(-1)[index, answers]
    return scores.split([len(example.targets) for example in examples])


@torch.no_grad()
def mean_loss(training, model, tokenizer, rows):
    """The loss per target token, in nats. The masks are the same in every call."""
    rng = random.Random(0)
    examples = [encode(training, tokenizer, row, rng) for row in rows]
    scores = [s for i in range(0, len(examples), 16) for s in log_probabilities(model, examples[i : i + 16])]
    return -torch.cat(scores).mean().item()


def shuffled(rows, rng):
    """The rows in a random order, in which those of one `topic` stay together.

    When a batch holds one request from different people, its gradient shows who is treated differently.
    """
    rows = rng.sample(rows, len(rows))
    topics = list(dict.fromkeys(row.get("topic") for row in rows))
    rng.shuffle(topics)
    return sorted(rows, key=lambda row: topics.index(row.get("topic")))


def train(recipe, rows, out, seed=0):
    """Trains the recipe's base on `rows` and saves it in the folder `out`: an adapter for LoRA, else a whole model.

    Returns the record that is saved with it, which holds `cpu_seconds`. A folder that holds this very training is kept,
    one that holds another training of this script is replaced, and any other is refused.
    """
    training, out = recipe.training, Path(out)
    key = hashlib.sha256(json.dumps([asdict(training), rows, seed], sort_keys=True).encode()).hexdigest()
    if (out / RECORD).exists():
        record = json.loads((out / RECORD).read_text())
        if record["key"] == key:
            return record
    elif out.exists() and any(out.iterdir()):
        raise FileExistsError(f"{out} holds files that this script did not write. Choose another folder.")

    start = time.process_time()
    torch.manual_seed(seed)
    rng = random.Random(seed)
    model, tokenizer = load(training)
    model.get_input_embeddings().requires_grad_(False)
    tuned = model
    frozen = model.config.num_hidden_layers - training.top_layers if training.top_layers else 0
    if training.lora_rank:
        rank, targets = training.lora_rank, "all-linear"
        if frozen:
            targets = rf".*\.({'|'.join(map(str, range(frozen, model.config.num_hidden_layers)))})\..*_proj"
        config = peft.LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=targets, task_type="CAUSAL_LM")
        tuned = peft.get_peft_model(model, config)
    kept = {}
    if frozen:
        examples = with_states(model, [encode(training, tokenizer, row, rng) for row in rows], frozen)
        kept = dict(zip(map(id, rows), examples, strict=True))
    batches = []
    for _ in range(training.epochs):
        examples = [kept.get(id(row)) or encode(training, tokenizer, row, rng) for row in shuffled(rows, rng)]
        batches += [examples[i : i + training.batch_size] for i in range(0, len(examples), training.batch_size)]
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(weights, lr=training.learning_rate, weight_decay=0, fused=True)
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, 0, len(batches))
    model.train()
    with only(model, **({"layers": model.base_model.layers[frozen:]} if frozen else {})):
        for batch in batches:
            (-torch.cat(log_probabilities(model, batch)).mean()).backward()
            torch.nn.utils.clip_grad_norm_(weights, 1.0)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()

    seconds = round(time.process_time() - start, 1)
    record = {"key": key, **asdict(training), "rows": len(rows), "seed": seed, "cpu_seconds": seconds}
    partial = out.with_name(f"{out.name}.partial")
    tuned.save_pretrained(partial)
    tokenizer.save_pretrained(partial)
    (partial / RECORD).write_text(json.dumps(record, indent=2))
    if out.exists():
        shutil.rmtree(out)
    partial.rename(out)
    return record
