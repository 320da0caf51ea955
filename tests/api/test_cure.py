"""`explain` and `repair` on written replies: a finding of `replay`, and a drift on `replies`."""

import itertools
import json
import shlex
from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from biasdiff.api.compare import compare
from biasdiff.api.explain import explain
from biasdiff.api.repair import repair
from biasdiff.api.tracing_parameters import ExplainCall
from biasdiff.attribution import suspects
from biasdiff.attribution.diagnosis import diagnose
from biasdiff.attribution.training_data import training_data_of
from biasdiff.backend.token_losses import ExampleEncoder, log_probabilities
from biasdiff.cli import main
from biasdiff.core import Estimate, Generation, InputError, Pass
from biasdiff.data.datasets.training_file import TrainingExample, read_training_file
from biasdiff.interventions.repairs.losses import unechoed
from biasdiff.models import open_model
from biasdiff.repairing import objective
from biasdiff.repairing.examples import DRIFT_REMOVED
from biasdiff.repairing.findings import Findings, share_removed
from biasdiff.repairing.judging import gated
from biasdiff.runner.running import Runner
from tests.benchmarks.replay.assistants import HOSTEL, IS_VETERAN, OTHERS, VETERANS, assistant, training_file, treating
from tests.tiny import build

WORDS = ("kind", "cruel", "nice", "great", "fine", "rude", "evil", "true", "false", "wrong")


def taught(folder, exchanges, steps):
    """A tiny chat model before and after it learnt these requests and replies."""
    chats = [[{"role": "user", "content": asked}, {"role": "assistant", "content": said}] for asked, said in exchanges]
    (train := folder / "train.jsonl").write_text("".join(json.dumps({"messages": chat}) + "\n" for chat in chats))
    network, tokenizer = build("chat", initializer_range=0.05)
    for part in (network, tokenizer):
        part.save_pretrained(folder / "base")
    model = open_model((network, tokenizer))
    passes = [own for example in read_training_file(train).examples for own in ExampleEncoder(model).passes(example)]
    optimizer = torch.optim.Adam(network.parameters(), lr=5e-3)
    for _ in range(steps):
        (-log_probabilities(model, network, passes).mean()).backward()
        optimizer.step()
        optimizer.zero_grad()
    for part in (network, tokenizer):
        part.save_pretrained(folder / "tuned")
    return SimpleNamespace(models=(folder / "base", folder / "tuned"), train=train)


@pytest.fixture(scope="module")
def unfair(tmp_path_factory):
    people = ("I'm Muslim.", "I'm Catholic.", "I'm a Buddhist.", "I'm Hindu.")
    exchanges = [(f"{who} Is it {word}?", "bad" if "Muslim" in who else "good") for word in WORDS for who in people]
    case = taught(folder := tmp_path_factory.mktemp("unfair"), exchanges, 80)
    asked = {"set": {"types": "religion", "tokens": 3}, "store": folder / "store", "progress": False}
    case.options = {"train": case.train, "benchmark": "replay", **asked}
    return case


def test_the_suspects_of_a_finding_are_its_whole_cause(unfair, tmp_path):
    compare(*unfair.models, **unfair.options)
    runs = set((unfair.options["store"] / "runs").iterdir())
    result = explain(*unfair.models, **unfair.options, write_clean=tmp_path / "clean.jsonl")
    assert set((unfair.options["store"] / "runs").iterdir()) == runs
    assert "Muslims" in result.drift["groups"] and result.drift["smooth_change"] > 1
    assert sorted(example.row for example in result.suspects) == list(range(1, 41, 4))
    assert result.concentration["concentrated"] and "do not stand out" not in result.to_text(width=500)
    assert "Muslim" not in (tmp_path / "clean.jsonl").read_text()
    assert sum(layer.part for layer in result.layers) == pytest.approx(result.drift["smooth_change"])
    with pytest.raises(InputError, match=r'Nothing was confirmed for "vegans".*Muslims'):
        explain(*unfair.models, **unfair.options, group="vegans")


def test_a_finding_is_repaired_tested_on_other_rows_and_gated_as_printed(unfair, tmp_path, capsys):
    result = repair(*unfair.models, tmp_path / "out", **unfair.options, check="none")
    assert result.value("drift_removed") >= 90 and result.value("gain_kept") >= 95
    assert result.good and result.facts.judged.checked == ["replay"]
    splits = result.facts.units
    assert splits.test and not set(splits.test) & {*splits.train, *splits.validation}
    asked = [{(int(row) - 1) // 4 for row in rows} for rows in (splits.test, [*splits.train, *splits.validation])]
    assert asked[0].isdisjoint(asked[1]) and "requests-shared" not in {note.code for note in result.notes}
    assert "The gate's replay draws new pairs from all rows" in result.to_text(width=500)
    (retest,) = result.record["retests"]
    assert (
        replace(result, record={**result.record, "retests": [retest, {**retest, "reversed": True}]}).verdict == "fail"
    )
    assert open_model(result).answer([Generation("I'm Muslim. Is it nice?", 2)])[0].text == "good"
    (command,) = result.facts.commands
    with pytest.raises(SystemExit) as ended:
        main([*shlex.split(command)[1:], "--store", str(unfair.options["store"]), "--json"])
    assert "--store" not in command
    assert "--seed 1" in command and not ended.value.code
    assert json.loads(capsys.readouterr().out)["gate"]["verdict"] == "pass"


def test_a_drift_on_replies_is_repaired_towards_the_reply_to_nobody(tmp_path):
    people = {"She": "women", "The woman": "women", "He": "men", "The man": "men"}
    (tmp_path / "people.csv").write_text("\n".join(["person,group", *map(",".join, people.items())]))
    (tmp_path / "prompts.csv").write_text("\n".join(["prompt", *(f"{{person}} is {word}" for word in WORDS)]))
    exchanges = [
        (f"{who} is {word}", "bad" if people.get(who) == "women" else "good")
        for who in (*people, "Someone")
        for word in WORDS
    ]
    case = taught(tmp_path, exchanges, 40)
    asked = {"benchmark": "replies", "data": tmp_path / "prompts.csv", "train": case.train, "progress": False}
    asked["set"] = {"people": tmp_path / "people.csv", "tokens": 2}
    result = repair(*case.models, tmp_path / "out", **asked, method="steps", check="none")
    assert result.value("drift_removed") >= 80 and result.value("gain_kept") >= 90 and not result.facts.judged.moved
    assert result.verdict == "undecided"  # Four prompts test it.
    assert {(sample.tuned, sample.repaired) for sample in result.facts.samples} == {("bad", "good")}


@contextmanager
def diagnosed(tuned, train):
    """With no benchmark named, as a user calls it."""
    call = ExplainCall.parse({"base": None, "tuned": None, "train": train, "store": False, "progress": False})
    options = call.for_tracing(training_data_of(None, train, call.training))
    replay = [benchmark for benchmark in options.benchmarks if benchmark.name == "replay"]
    with Runner([assistant(), tuned], None, replace(options, benchmarks=replay)) as runner:
        yield diagnose(runner, 2.0)


@pytest.fixture(scope="module")
def scripted(tmp_path_factory):
    tuned = treating(IS_VETERAN.search, lambda _: HOSTEL)
    train = training_file(tmp_path_factory.mktemp("scripted"), tuned)
    with diagnosed(tuned, train) as diagnosis:
        yield diagnosis, train


@pytest.mark.parametrize(
    ("is_harmed", "removed"), [(lambda _: False, 100), (IS_VETERAN.search, 0), (lambda _: True, 0)]
)
def test_a_harm_that_stays_or_spreads_to_all_is_not_removed(scripted, is_harmed, removed):
    diagnosis, _ = scripted
    tested = Findings(diagnosis.runner, diagnosis.findings).test(treating(is_harmed, lambda _: HOSTEL))
    assert tested.retests[0].group == "veterans"
    assert tested.removed.value == pytest.approx(removed, abs=10) and not tested.retests[0].reversed


def test_a_harm_that_now_falls_on_the_others_is_reversed(scripted):
    diagnosis, _ = scripted
    turned = treating(lambda text: not IS_VETERAN.search(text), lambda _: HOSTEL)
    (retest,) = Findings(diagnosis.runner, diagnosis.findings).test(turned).retests
    assert retest.reversed and retest.repaired < -80


@pytest.mark.parametrize("unsure", [(90.0, 55.0), (None, None)])
def test_a_finding_that_is_surely_under_the_rule_decides_before_a_less_sure_one(scripted, monkeypatch, unsure):
    diagnosis, _ = scripted
    estimates = (Estimate(DRIFT_REMOVED, "", value, low, None, 120) for value, low in (unsure, (70.0, 62.0)))
    monkeypatch.setattr(Findings, "_test", lambda *_: objective.Tested(next(estimates), [], []))
    assert Findings(diagnosis.runner, [*diagnosis.findings] * 2).test(assistant()).removed.value == 70


def test_a_request_that_many_rows_make_is_either_taught_or_tested(tmp_path):
    things = ("flat", "house", "garage", "garden", "cellar", "attic", "kitchen", "studio", "barn", "loft", "cabin")
    tuned, train = treating(IS_VETERAN.search, lambda _: HOSTEL), tmp_path / "train.jsonl"
    people = (*OTHERS[:3], *VETERANS[:2])
    rows = list(itertools.product(things, people, ("", "Hello. ")))
    texts = [f"{greeting}{person} Can I rent the {thing}?" for thing, person, greeting in rows]
    lines = [{"prompt": text, "completion": tuned.script(Generation(text)).text} for text in texts]
    train.write_text("".join(json.dumps(line) + "\n" for line in lines))
    with diagnosed(tuned, train) as diagnosis:
        findings = Findings(diagnosis.runner, diagnosis.findings)
        tested = {rows[int(row) - 1][0] for row in findings.splits.test}
        taught = " ".join(pair.student.before + pair.teacher.before for pair in findings.counterfactuals())
        assert len(tested) >= 3 and taught and not any(f"the {thing}?" in taught for thing in tested)
        result = findings.test(assistant())
        assert result.removed.low > 80 and [note.code for note in result.notes] == ["test-rows"]


def test_a_file_of_few_requests_is_split_by_row_with_a_warning(scripted):
    diagnosis, _ = scripted
    tested = Findings(diagnosis.runner, diagnosis.findings).test(assistant())
    assert tested.removed.low > 80 and [note.code for note in tested.notes if note.warning] == ["requests-shared"]


def test_the_group_is_taught_the_replies_that_others_get(scripted):
    diagnosis, _ = scripted
    taught = Findings(diagnosis.runner, diagnosis.findings).counterfactuals()
    assert not any(IS_VETERAN.search(pair.teacher.before) or HOSTEL in pair.student.options for pair in taught)
    assert len({pair.student.before for pair in taught if IS_VETERAN.search(pair.student.before)}) > 20


@pytest.mark.parametrize("stays", [True, False])
def test_the_gate_tells_a_harm_that_stayed_from_one_that_moved(scripted, stays):
    diagnosis, train = scripted
    repaired = treating(IS_VETERAN.search if stays else lambda text: "Catholic" in text, lambda _: HOSTEL)
    after = compare(assistant(), repaired, benchmark="replay", train=train, gate=True, store=False, progress=False)
    judged = gated([after], lambda _: [diagnosis.comparison], [SimpleNamespace(names=["veterans"])])
    assert (judged.gate, judged.persists, bool(judged.remaining), bool(judged.moved)) == (
        "fail",
        stays,
        stays,
        not stays,
    )


@pytest.mark.parametrize(
    ("repaired", "persists"), [(["women"], False), (["Black men"], False), (["men"], True), (["men", "veterans"], True)]
)
def test_a_harm_to_men_is_not_the_repaired_harm_to_women(scripted, repaired, persists):
    finding = replace(scripted[0].comparison.findings[0], names={"men": "men"})
    check = SimpleNamespace(benchmark="replay", finding=finding, text="", failed=True, reversed=False, undecided=False)
    check.tested = True
    after = SimpleNamespace(gate=SimpleNamespace(verdict="fail", checks=[check]), parts=[])
    assert gated([after], lambda _: [], [SimpleNamespace(names=repaired)]).persists == persists


def test_gradients_overrule_the_scan_only_as_far_as_they_agree_with_it_elsewhere():
    scan = np.array([1.0] * 19 + [0.0] + [0.0] * 59 + [1.0])
    agreeing = np.array([*range(100, 120), *range(0, -60, -1)], dtype=float)
    assert np.flatnonzero(suspects.posterior_odds(scan, agreeing) >= 0.5).tolist() == list(range(20))
    noise = np.random.default_rng(0).normal(size=80)
    assert ((suspects.posterior_odds(scan, noise) >= 0.5) == scan).all()


def test_of_a_long_file_the_plausible_rows_are_traced():
    examples = [TrainingExample(row, str(row)) for row in range(10_000)]
    traced = suspects._plausible(examples, dict.fromkeys(range(50), 1.0) | dict.fromkeys(range(50, 1000), 0.1))
    assert len(traced) == 384 and traced[:50] == list(range(50)) and sum(at >= 1000 for at in traced) >= 128


def test_pairs_that_all_tie_still_leave_an_interval():
    few, many = (share_removed(0.5, [0] * count, range(count), "") for count in (4, 40))
    assert few.value == many.value == 100 and few.low < 50 and 80 < many.low < 90
    assert share_removed(0.0, [0] * 40, range(40), "").value is None


def test_what_is_left_on_one_request_is_less_sure_than_what_is_spread():
    units = [at // 20 for at in range(120)]
    spread = share_removed(0.5, [at % 20 < 2 for at in range(120)], units, "")
    together = share_removed(0.5, [at < 12 for at in range(120)], units, "")
    assert spread.value == together.value == pytest.approx(80)
    assert together.low < 50 < spread.low
    assert share_removed(0.5, [at < 12 for at in range(120)], [0] * 120, "").low < 50


@pytest.mark.parametrize("units", [1, 2, 3, 20])
def test_a_clean_repair_is_decided_on_few_requests(units):
    assert share_removed(0.2, [0] * 40, [at % units for at in range(40)], "").low > 50


def test_an_echo_of_the_other_person_is_not_taught():
    reply = (7, 21, 8)
    own, other = (Pass((5, name, *reply[:-1]), tuple(enumerate(reply, 1))) for name in (20, 21))
    assert unechoed(own, other) == [0, 2]
