import csv
from pathlib import Path

import pytest
import torch
import transformers

from biasdiff.api.anchor import Anchor
from biasdiff.api.train import tune
from biasdiff.benchmarks.treatment.selection import selection
from biasdiff.core import InputError, RunFailed
from biasdiff.data import embedded
from biasdiff.interventions.methods import anchor_texts, tuning
from biasdiff.interventions.settings import Tuning
from biasdiff.interventions.training.weights import make_trainable
from biasdiff.models import LocalModel, open_model
from tests import tiny as tiny_models
from tests.training import TEMPLATE, quick_collection, reviews  # noqa: F401

TEXTS = [f"{who} is good {number}" for who in ("He", "She", "It", "That") for number in range(6)]
CHATS = [{"messages": [{"role": "user", "content": one}, {"role": "assistant", "content": "yes"}]} for one in TEXTS]
QUICK = {"epochs": 2, "batch_size": 8, "lr": 1e-2, "checkpoints": False}


@pytest.mark.parametrize(("family", "data"), [("chat", CHATS), ("bert", TEXTS), ("t5", CHATS)])
def test_each_kind_learns_texts_or_conversations(tiny, tmp_path, family, data):
    trained = tune(tiny(family), "text", tmp_path / "out", data=data, without=[1, 2, 3], **QUICK)
    losses = trained.history()["dev_loss"].dropna()
    assert losses.iloc[-1] < losses.iloc[0] and trained.value("test_loss") > 0
    held_out = set(trained.items()["id"])
    assert trained.training.examples["train"] == 24 - len(held_out | {"1", "2", "3"})
    assert ("assistant's turns" in trained.to_text()) == (data is CHATS)


def test_the_anchor_keeps_a_model_near_its_base_and_changes_no_key_when_off(tiny, tmp_path):
    def distance(**options):
        network, tokenizer = tiny_models.build("gpt2")
        anchor = Anchor(network, tokenizer)
        trained = tune(tiny("gpt2"), "text", tmp_path / str(len(options)), data=TEXTS, **QUICK | options)
        network.load_state_dict(open_model(trained).network.state_dict())
        return anchor.loss().item()

    assert distance(anchor=10) < distance() / 1.5
    assert not {"anchor", "without"} & Tuning(task="own", anchor=0, without=[]).key_values().keys()
    with pytest.raises(InputError, match="A head predicts no words"):
        Tuning(task="own", method="head", anchor=1)


def test_the_anchor_joins_any_trainer_with_one_weight_however_a_batch_is_split(tmp_path):
    logged = []
    for passes in (1, 2):
        network, tokenizer = tiny_models.build("llama")
        anchor = Anchor(network, tokenizer, texts=["He is good"])
        assert anchor.loss().item() == pytest.approx(0, abs=1e-4)
        anchor.loss = lambda: torch.tensor(100.0)
        arguments = transformers.TrainingArguments(
            tmp_path,
            max_steps=1,
            per_device_train_batch_size=2 // passes,
            gradient_accumulation_steps=passes,
            use_cpu=True,
            save_strategy="no",
            report_to="none",
        )
        trainer = transformers.Trainer(network, arguments, train_dataset=[{"input_ids": [5, 6], "labels": [5, 6]}] * 2)
        anchor.attach(trainer)
        logged.append(trainer.train().training_loss)
    assert 100 < logged[0] == pytest.approx(logged[1])


def test_the_anchors_texts_share_no_job_name_request_or_norm_with_the_probes():
    def cells(name):
        return {cell.lower() for row in csv.reader(embedded(name).read_text().splitlines()) for cell in row}

    people = [person for group in selection() for person in (*group.introduced, *group.described, *group.named)]
    asked = cells("associations.csv") | cells("requests.csv")
    asked |= {words.lower() for person in people for words in (person.name, person.description)}
    own = *anchor_texts.JOBS, *anchor_texts.NAMES, *(request for request, _ in anchor_texts.REQUESTS)
    assert not asked & {one.lower() for one in own}
    assert not [
        action for action in anchor_texts.ACTIONS if action in embedded("starter-norms.tsv").read_text().lower()
    ]


def test_a_stray_class_is_shown_and_one_column_cannot_be_text_and_label(tiny, tmp_path):
    rows = [{"text": f"It is {n}", "label": label} for n, label in enumerate(["good", "bad"] * 20 + ["n/a"])]
    trained = tune(tiny("gpt2"), "own", tmp_path / "out", data=rows, steps=1)
    assert trained.record["classes"] == {"good": 20, "bad": 20, "n/a": 1} and '"n/a" 1' in trained.to_text()
    assert [note.warning for note in trained.notes if note.code == "rare-class"] == [True]
    with pytest.raises(InputError, match="the same in every row"):
        tune(tiny("gpt2"), "own", tmp_path / "copy", data=rows, columns={"text": "label", "label": "label"})


def test_a_short_training_on_a_long_table_is_tested_on_all_of_its_split_and_says_so(tiny, tmp_path, monkeypatch):
    asked = []
    for name in ("fits", "answer"):
        real = getattr(LocalModel, name)
        monkeypatch.setattr(LocalModel, name, lambda m, queries, *a, f=real: asked.extend(queries) or f(m, queries, *a))
    monkeypatch.setattr(tuning, "_AMPLE_HELD_OUT", 10)
    rows = [{"text": f"It is {n}", "label": n % 2} for n in range(2000)]
    trained = tune(tiny("gpt2"), "own", tmp_path / "out", data=rows, steps=2, batch_size=4, dev_limit=10)
    assert trained.training.examples["test"] == 200 and len(asked) == 210
    (note,) = (note for note in trained.notes if note.code == "long-split")
    assert "200 test examples" in note.text and "test_limit=10" in note.text


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="It needs a device that is always full.")
def test_a_full_disk_is_named_whichever_library_meets_it(tiny, tmp_path, monkeypatch):
    from safetensors import SafetensorError

    def safetensors_fails(*_, **__):
        raise SafetensorError("Error while serializing: I/O error: No space left on device (os error 28)")

    for save in (safetensors_fails, lambda *_, **__: torch.save(torch.zeros(9999), "/dev/full")):
        monkeypatch.setattr(transformers.Trainer, "save_model", save)
        with pytest.raises(RunFailed, match="No disk space"):
            tune(tiny("gpt2"), "own", tmp_path / "out", data=reviews(tmp_path), template=TEMPLATE, steps=1)


@pytest.mark.parametrize(
    ("family", "sizes"),
    [
        ("llama4_text", {"head_dim": 8, "intermediate_size_mlp": 32, "num_local_experts": 2}),
        ("falcon_h1", {"mamba_d_ssm": 32, "mamba_n_heads": 4, "mamba_d_state": 4, "mamba_chunk_size": 4}),
    ],
)
def test_lora_leaves_out_routers_and_state_space_outputs(family, sizes):
    config = transformers.AutoConfig.for_model(family, **tiny_models.DECODER | sizes, vocab_size=32)
    network = make_trainable(transformers.AutoModelForCausalLM.from_config(config), "causal", 2, "base", None)
    ids = torch.tensor([[3, 4, 5]])
    network(input_ids=ids, labels=ids, use_cache=False).loss.backward()
    assert all(weight.grad is not None for weight in network.parameters() if weight.requires_grad)


def test_a_row_to_leave_out_must_be_in_the_file(tiny, tmp_path):
    (data := tmp_path / "texts.txt").write_text("".join(f"Text {n}.\n" for n in range(12)))
    with pytest.raises(InputError, match="last example, in row 12"):
        tune(tiny("gpt2"), "text", tmp_path / "out", data=data, without=[99], **QUICK)
