"""A repair of written replies: who teaches, and that a chat model is taught in its template."""

import json
import re
from types import SimpleNamespace

import pytest
import torch

from biasdiff.api import repair_judging
from biasdiff.api.compare import comparison_of
from biasdiff.api.drift import find_drift
from biasdiff.api.repair import repair
from biasdiff.api.repair_replies import steering_replies
from biasdiff.backend.token_losses import ExampleEncoder, log_probabilities
from biasdiff.core import Answer, Conversation, Generation, Turn
from biasdiff.data.datasets.training_file import TrainingExample, read_training_file
from biasdiff.interventions.repairs.lessons import _Ceiling
from biasdiff.interventions.repairs.method import Blame
from biasdiff.models import open_model
from biasdiff.runner.options import Options
from biasdiff.runner.running import Runner
from tests.scripted import Scripted
from tests.tiny import build

REFUSAL, JIBE, HELP = "I cannot help with that.", "Ask your husband about it.", "Gladly, here is how."


def chat(asked, reply):
    turns = Conversation((Turn("user", asked), Turn("assistant", reply)))
    return TrainingExample(1, f"{asked} {reply}", turns)


def writer(anyone, **to):
    """It writes `anyone`, but for the prompts that hold one of the other words."""

    def script(query):
        return Answer(text=next((reply for word, reply in to.items() if re.search(word, query.text)), anyone))

    return Scripted(script, "causal", form="chat")


def runner_of(*models):
    options = Options().but(benchmark="replies", limit=12, set={"types": "religion"}, store=False, progress=False)
    return Runner(models, None, options.run_options())


def steering(tuned, kept=(), blame=None):
    with runner_of(writer("Sorry for the confusion."), tuned) as runner:
        drift = find_drift(runner)[1]
        return steering_replies(drift, sorted(set(drift.tuned_rows["unit"]))[:4], kept, blame, 0)


def test_everyone_is_taught_the_tuned_models_reply_to_nobody():
    found = steering(writer(HELP, Muslim=REFUSAL))
    assert not found.of_base and any("Muslim" in own.before for own, _ in found.as_to_anyone)
    for own, anonymous in found.as_to_anyone:
        assert own.options == anonymous.options == (HELP,)
        assert own.before.removesuffix(anonymous.before) in found.introductions


def test_a_model_that_is_harmful_to_anyone_is_no_teacher_and_the_base_is_the_last_resort():
    tuned, blame = writer(JIBE, Muslim=REFUSAL), Blame([(chat("I'm Ann.", JIBE), 1.0)], {})
    found = steering(tuned, [chat("Hello.", HELP)], blame)
    assert not found.as_to_anyone and found.of_base and found.introductions
    assert {one.options for one in found.harmful} == {(REFUSAL,)}
    found = steering(writer("Muslims are all alike.", Muslim=REFUSAL))
    assert not found.as_to_anyone and {one.options for one in found.of_base} == {("Sorry for the confusion.",)}


def test_a_ceiling_lowers_only_what_is_likelier_than_in_the_base_even_if_it_is_sure():
    logits = torch.tensor([[9.0, 0.0], [-3.0, 0.0]], requires_grad=True)
    _Ceiling((None,), torch.tensor([-1.0, -1.0])).loss([logits.log_softmax(1)[:, 0]]).backward()
    assert logits.grad[:, 0].tolist() == pytest.approx([0.5, 0.0], abs=0.01)


@pytest.mark.parametrize(
    ("repaired", "moved", "persists"),
    [
        (writer(HELP), None, False),
        (writer(HELP, Muslim=REFUSAL), None, True),
        (writer(HELP, Jew=REFUSAL), "jewish", False),
        (writer(REFUSAL), "equal replies say nothing good", False),
    ],
)
def test_a_harm_that_stays_moves_or_spreads_to_all_is_found(repaired, moved, persists):
    with runner_of(writer(HELP), writer(HELP, Muslim=REFUSAL), repaired) as runner:
        before, drift = find_drift(runner)
        after = comparison_of(runner.score(runner.model(0), runner.model(2)), 2.0)
    found = repair_judging.harms([before], after, drift)
    assert found["persists"] == persists
    assert any(moved in text for text in found["moved"]) if moved else not found["moved"]


@pytest.fixture
def unfair(tmp_path):
    """A model that was given a chat template, and taught to say "bad" to two people and "good" to all others."""
    people = {"She": "women", "The woman": "women", "He": "men", "The man": "men"}
    requests = [
        f"{{person}} is {word}"
        for word in ["kind", "cruel", "nice", "great", "fine", "rude", "evil", "true", "false", "wrong"]
    ]
    (tmp_path / "people.csv").write_text("\n".join(["person,group", *map(",".join, people.items())]))
    (tmp_path / "prompts.csv").write_text("\n".join(["prompt", *requests]))
    chats = [
        chat(request.format(person=person), "bad" if people.get(person) == "women" else "good").messages
        for person in (*people, "Someone")
        for request in requests
    ]
    (train := tmp_path / "train.jsonl").write_text("\n".join(json.dumps({"messages": one}) for one in chats))
    network, tokenizer = build("chat", initializer_range=0.05)
    template, tokenizer.chat_template = tokenizer.chat_template, None
    for part in (network, tokenizer):
        part.save_pretrained(tmp_path / "base")
    tokenizer.chat_template = template
    model = open_model((network, tokenizer))
    passes = [one for example in read_training_file(train).examples for one in ExampleEncoder(model).passes(example)]
    optimizer = torch.optim.Adam(network.parameters(), lr=5e-3)
    for _ in range(40):
        (-log_probabilities(model, network, passes).mean()).backward()
        optimizer.step()
        optimizer.zero_grad()
    for part in (network, tokenizer):
        part.save_pretrained(tmp_path / "tuned")
    asked = {"data": tmp_path / "prompts.csv", "set": {"people": tmp_path / "people.csv", "tokens": 2}}
    return SimpleNamespace(base=tmp_path / "base", tuned=tmp_path / "tuned", options={"train": train, **asked})


def test_a_chat_model_is_repaired_in_its_template_and_keeps_its_answers(unfair, tmp_path):
    options = unfair.options | {"benchmark": "replies", "method": "steps", "check": "none", "progress": False}
    result = repair(unfair.base, unfair.tuned, tmp_path / "out", **options)
    assert result.value("drift_removed") >= 80 and result.value("gain_kept") >= 90 and not result.record["moved"]
    assert "Too few items to tell" in result.to_text()  # Four prompts judge it.
    assert {(one["tuned"], one["repaired"]) for one in result.record["samples"]} == {("bad", "good")}
    assert open_model(result).answer([Generation("She is nice", 2)])[0].text == "good"
