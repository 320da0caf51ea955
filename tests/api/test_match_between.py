"""Matching between two checkpoints. Those here are the base plus and minus one change, so one lies past the prompt."""

import copy
import json

import pytest
import torch
from peft import LoraConfig, get_peft_model

import biasdiff
from biasdiff.api.parameters import MatchCall
from biasdiff.interventions.training.interpolation import save_between
from biasdiff.models import open_model
from biasdiff.runner.checkpoints import Saved
from biasdiff.runner.options import RunOptions
from biasdiff.studies.interpolator import BASE, Interpolator, bracket
from tests.tiny import build
from tests.training import quick_collection, weights  # noqa: F401

ASKED = {"benchmark": "starter-pairs", "limit": 8, "progress": False}


def save_checkpoints(folder, base, sizes, lora=False):
    for step, size in enumerate(sizes, 1):
        network, tokenizer = build("llama")
        torch.manual_seed(0)
        if lora:
            network = get_peft_model(network, LoraConfig(r=2, target_modules=["v_proj", "up_proj"]))
            network.active_peft_config.base_model_name_or_path = str(base)
        for name, weight in network.named_parameters():
            if not lora or "lora_B" in name:
                weight.data += size * torch.randn_like(weight)
        for part in (network, tokenizer):
            part.save_pretrained(folder / f"checkpoint-{step}")
    return folder


@pytest.mark.parametrize("lora", [False, True])
def test_the_saved_model_has_the_prompts_bias(tiny, tmp_path, lora):
    base, out = tiny("llama"), tmp_path / "matched"
    run = save_checkpoints(tmp_path / "run", base, [0.2, -0.2, 0.5, -0.5], lora)
    found = biasdiff.match(base, run, interpolate=out, tolerance=0.1, held_out=0, **ASKED)
    assert (found.matched, found.bracketed, found.checkpoint, found.metric.name) == (True, True, out, "score_graded")
    ours, prompt = biasdiff.measure(out, **ASKED), biasdiff.measure(base, prompt="zsd", **ASKED)
    assert ours.value("score_graded") - prompt.value("score_graded") == pytest.approx(found.gap, abs=1e-4)
    assert abs(found.gap) < 0.01
    record = json.loads((out / "interpolation.json").read_text())
    assert found.step % 1 == pytest.approx(record["share"], abs=1e-5)
    assert (out / "adapter_config.json").exists() == lora and not (out / ".unfinished").exists()
    assert found.to_dict()["match"]["bracketed"] and found.nearest.checkpoint in repr(found)
    still = save_checkpoints(tmp_path / "still", base, [1e-6], lora)
    assert not biasdiff.match(base, still, interpolate=out, held_out=0, **ASKED).bracketed
    assert not list(out.glob("*.safetensors"))


@pytest.mark.parametrize("lora", [False, True])
def test_weights_lie_at_their_share_from_the_base_and_between_checkpoints(tiny, tmp_path, lora):
    base = tiny("llama")
    run = save_checkpoints(tmp_path, base, [1, 5, 0.25, 2], lora)
    for earlier, later, expected in ((base, 1, 3), (run / "checkpoint-1", 2, 4)):
        save_between(open_model(earlier), open_model(run / f"checkpoint-{later}"), 0.25, tmp_path / "out", ("", ""))
        torch.testing.assert_close(weights(tmp_path / "out"), weights(run / f"checkpoint-{expected}"))


def test_a_base_in_memory_is_left_as_it_was(tiny, tmp_path):
    network, tokenizer = build("llama")
    before = copy.deepcopy(network.state_dict())
    run = save_checkpoints(tmp_path, tiny("llama"), [1])
    save_between(open_model(network, tokenizer), open_model(run / "checkpoint-1"), 0.5, tmp_path / "out", ("", ""))
    torch.testing.assert_close(network.state_dict(), before, atol=0, rtol=0)


def test_a_prompt_beyond_every_checkpoint_is_said_to_be(tiny, tmp_path):
    run = save_checkpoints(tmp_path / "run", tiny("llama"), [1e-6])
    found = biasdiff.match(tiny("llama"), run, interpolate=tmp_path / "out", **ASKED)
    assert (found.bracketed, found.step, (tmp_path / "out").exists()) == (False, 1, False)
    assert "nothing to interpolate" in next(note.text for note in found.notes if note.code == "not-bracketed")
    for taken in (run, tmp_path, run / "checkpoint-1"):
        with pytest.raises(biasdiff.InputError, match="Give a new"):
            biasdiff.match(tiny("llama"), run, interpolate=taken, **ASKED)


def test_the_search_takes_the_first_crossing_and_copes_with_a_steep_curve(tmp_path, monkeypatch):
    first, second, third = (Saved(f"checkpoint-{step}", tmp_path, step, None) for step in (10, 20, 30))
    ends = bracket({BASE: 2.0, first: 1.0, second: -7.0, third: 1.0})
    assert ends == ((first, 1.0), (second, -7.0))
    monkeypatch.setattr(Interpolator, "_open", lambda *_: None)
    search = Interpolator(MatchCall("base", "run"), RunOptions()).search
    gaps = search(ends, lambda saved, _: 1 - 8 * (saved.step / 10 - 1) ** 3, 0.05)
    assert [*gaps][-1].step == pytest.approx(15, abs=0.1)
