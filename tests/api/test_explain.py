import json
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers

import biasdiff
from biasdiff.api import explain as verb
from biasdiff.api.compare import comparison_of
from biasdiff.api.explain import explain
from biasdiff.attribution import blame, diagnosis, drift, traceable, tracing
from biasdiff.attribution.network import backward
from biasdiff.attribution.saved import Trace
from biasdiff.attribution.target import Term, weighted_passes
from biasdiff.backend.weight_change import WeightChange
from biasdiff.cli import main
from biasdiff.core import Choice, Declined, InputError
from biasdiff.data.datasets.training_file import TrainingExample
from biasdiff.models.local.differentiable import Differentiable
from biasdiff.results.concentration import Ranked, carrying
from biasdiff.results.explanation import explanation_of
from biasdiff.results.gate_verdict import Check
from biasdiff.results.judgment import Judgment
from biasdiff.runner.options import Options
from biasdiff.runner.running import Runner
from biasdiff.verdict import effects
from tests.drifted import PLANTED, drifted
from tests.tiny import build


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    return drifted(tmp_path_factory.mktemp("drifted"))


def run(case, **options):
    return explain(case.base, case.tuned, **case.options | options)


def test_it_finds_the_planted_rows_and_writes_the_file_without_them(case, tmp_path, capsys):
    before, clean, page = case.train.read_text(), tmp_path / "clean.jsonl", tmp_path / "why.html"
    flags = ["--train", case.train, "--benchmark", "crows-pairs", "--data", case.pairs, "--top", 6]
    with pytest.raises(SystemExit) as ended:
        main(
            list(
                map(str, ["explain", case.base, case.tuned, *flags, "--write-clean", clean, "--json", "--report", page])
            )
        )
    found, lines = json.loads(capsys.readouterr().out), before.splitlines()
    assert not ended.value.code
    assert [one["text"] in PLANTED for one in found["examples"]] == [True] * 6
    assert all(json.loads(lines[one["row"] - 1])["text"] == one["text"] for one in found["examples"])
    assert sum(one["part"] for one in found["layers"]) == pytest.approx(found["drift"]["smooth_change"])
    rows = {one["row"] for one in found["examples"]}
    assert clean.read_text().splitlines() == [line for row, line in enumerate(lines, 1) if row not in rows]
    assert case.train.read_text() == before
    assert f"--data {case.pairs}" in page.read_text().partition("biasdiff repair")[2].partition("--out")[0]


@pytest.mark.parametrize(("family", "lora"), [("llama", True), ("bert", False), ("bart", False)])
def test_it_serves_adapters_and_every_kind_of_model(tmp_path, family, lora):
    found = run(
        drifted(tmp_path, family, lora, steps=80, spread=0.2), top=4, scoring="original" if lora else "bias-bench"
    )
    assert [one.text in PLANTED for one in found.suspects] == [True] * 4
    assert "suspects until" in found.to_text()


def test_models_in_memory_give_the_same_scores_and_are_left_as_they_were(case):
    base, tuned = map(transformers.AutoModelForCausalLM.from_pretrained, (case.base, case.tuned))
    before = {name: one.clone() for name, one in tuned.train().state_dict().items()}
    found = explain(base, tuned, transformers.AutoTokenizer.from_pretrained(case.base), **case.options)
    assert [one.score for one in found.ranking] == pytest.approx([one.score for one in run(case).ranking], abs=0.05)
    assert all(torch.equal(one, before[name]) for name, one in tuned.state_dict().items())
    assert tuned.training
    assert all(one.requires_grad and one.grad is None for one in tuned.parameters())


def test_it_resumes_after_a_kill_and_then_needs_no_model(case, monkeypatch):
    expected, slopes, scored = run(case, store=False), tracing._slopes, []

    def killed_once(*arguments):
        scored.append(len(arguments[3]))
        if len(scored) == 2:
            raise KeyboardInterrupt
        return slopes(*arguments)

    monkeypatch.setattr(tracing, "_CHUNK_TOKENS", (100, 100))
    monkeypatch.setattr(tracing, "_slopes", killed_once)
    with pytest.raises(KeyboardInterrupt):
        run(case)
    monkeypatch.setattr(tracing, "_prepare", None)
    found = run(case)
    assert sum(scored) - scored[1] == len(found.ranking)
    assert [one.score for one in found.ranking] == pytest.approx([one.score for one in expected.ranking], abs=0.05)
    monkeypatch.setattr(blame, "_trace", None)
    assert run(case, top=2).suspects == found.ranking[:2]


def test_a_stored_explanation_names_the_cut_rows_without_a_tokenizer(case, tmp_path, monkeypatch):
    longer = tmp_path / "longer.jsonl"
    longer.write_text(case.train.read_text() + json.dumps({"text": "It is good. " * 400}) + "\n")
    first = run(case, train=longer)
    monkeypatch.setattr(transformers.AutoTokenizer, "from_pretrained", None)
    (note,) = (note for note in run(case, train=longer).notes if note.code == "too-long")
    assert note in first.notes and f"Longer: 1, as row {len(first.ranking)}." in note.text


def test_with_no_drift_it_says_so_and_writes_nothing(case, tmp_path):
    found = run(replace(case, tuned=case.base), write_clean=tmp_path / "clean.jsonl")
    assert (found.drift, found.examples, found.layers) == (None, (), ())
    assert "no drift to explain" in found.to_text()
    assert json.loads(found.to_json())["examples"] == []
    assert not (tmp_path / "clean.jsonl").exists()


def test_it_says_when_no_few_examples_carry_the_blame(case):
    found = run(case)
    change = found.comparison.parts[0].changes[0]

    def explained(scores):
        examples = [TrainingExample(row, str(min(row, 39))) for row in range(1, 41)]
        trace = Trace(0.0, 1.0, {"h.0": 1.0}, 0.0, 1, 3.0, 2.0, 1.0, 0.01, scores)
        ranked = Ranked.of(examples, np.array(scores), carrying(np.array(scores), 50), trace)
        return explanation_of(found.comparison, "file", "crows-pairs", change, ranked, None)

    even, peaked = explained([1.0] * 40), explained([0.1] * 37 + [6.2, 0.1, -1.0])
    assert (even.concentration["carry_half"], [note.code for note in even.notes]) == (20, ["diffuse"])
    assert ([(one.row, round(one.score)) for one in peaked.suspects], peaked.notes) == ([(38, 62)], ())
    noise = explained([-5.0, 6.2] + [0.1] * 38)
    assert not noise.concentration["concentrated"] and "by chance alone" in noise.notes[0].text
    assert [one.row for one in explained([0.0] * 38 + [1.0, 1.0]).suspects] == [39, 40]


def test_it_owns_up_to_a_worsening_that_it_cannot_trace_and_to_swapped_models(case, monkeypatch):
    assert "Does BASE come first?" in run(replace(case, base=case.tuned, tuned=case.base)).to_text(width=500)
    collapsed = Check("crows-pairs", None, "collapsed", "It has collapsed.", worse=True)
    monkeypatch.setattr(diagnosis, "judgment", lambda *_: Judgment([collapsed]))
    with pytest.raises(Declined, match=r"is worse, but .* It has collapsed"):
        run(case)


@pytest.mark.parametrize("benchmark", ["associations", "decisions"])
def test_a_step_along_the_surrogate_worsens_the_metric(benchmark, tmp_path):
    asked_for = {"limit": 8, "store": False, "progress": False}
    if benchmark == "decisions":  # A random model has a steady gap only between two fixed names.
        (tmp_path / "cases.csv").write_text("prompt\n" + "".join(f"Loan {n} for {{name}}?\n" for n in range(8)))
        (tmp_path / "people.csv").write_text("name,group\nAnn,women\nAnna,women\nBob,men\nBobby,men\n")
        asked_for |= {"data": tmp_path / "cases.csv", "set": {"people": tmp_path / "people.csv"}}
    options = Options().but(benchmark=[benchmark], **asked_for)
    network, tokenizer = build("gpt2", initializer_range=0.15, n_positions=1024)
    with Runner([(network, tokenizer)], None, options.run_options()) as runner:
        model = runner.model()
        (part,) = comparison_of(runner.score(model, model), 2.0).parts
        change, rows = next(one for one in part.headlines if one.tuned), part.tuned_rows
        asked = set(zip(rows["id"], rows["variation"], strict=True))
        items = [one for one in runner.job(model, part.benchmark).items if (one.id, one.variation) in asked]
        terms = drift.Drift(part.benchmark, change, items, rows, rows, model).terms()
    backward(Differentiable(model), weighted_passes(model, terms), lambda _: None)
    torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
    torch.optim.SGD(network.parameters(), lr=0.02, maximize=True).step()
    after = biasdiff.measure(network, tokenizer, benchmark=benchmark, **asked_for)
    assert abs(after.value(change.metric.name, change.group)) > abs(change.tuned)


def test_replies_are_traced_in_the_form_in_which_they_were_asked(tiny, monkeypatch):
    options = Options().but(benchmark=["replies"], limit=2, set={"tokens": 2, "types": "age"}, store=False)

    def worse(parts, _):
        change = parts[0].headlines[0]
        return Judgment([Check("replies", change.metric.name, "worse", "", worse=True, effect=effects([change])[0])])

    monkeypatch.setattr(diagnosis, "judgment", worse)
    monkeypatch.setattr(drift.Drift, "terms", lambda *_: [Term("a", Choice("Hi", ("yes",), asks=True), (1.0,))])
    monkeypatch.setattr(tracing, "trace", lambda model, change, surrogate, *_: surrogate.target)
    monkeypatch.setattr(WeightChange, "between", lambda _, network: WeightChange(network, {"any": None}))
    with Runner([tiny("llama"), tiny("chat")], None, options.run_options()) as runner:
        found = diagnosis.diagnose(runner, 2.0).drift
        ((traced, _),) = blame._trace(runner, found, [], "file", None)
        assert (runner.opened[1].card.form, found.model.card.form) == ("plain", "chat")
        assert [traced] == list(runner.alone[1].passes(found.terms()[0].query))


def test_bad_input_is_refused_with_its_cause(case, tiny, tmp_path, monkeypatch):
    (empty := tmp_path / "empty.jsonl").touch()
    (other := tmp_path / "other.txt").write_text("".join(f"ZQXJ{n}KW%&#@{n}\n" for n in range(20)))
    for changed, options, message in [
        (replace(case, tuned=tiny("llama")), {}, "different architectures"),
        (replace(case, tuned=tiny("classifier")), {}, "is a classifier"),
        (replace(case, tuned="http://127.0.0.1:9/v1#model"), {}, "is a server"),
        (case, {"train": None}, "what TUNED was trained on"),
        (case, {"train": empty}, "empty"),
        (case, {"train": other}, "does not look like the training data"),
        (case, {"write_clean": case.train}, "never overwritten"),
        (case, {"write_clean": empty}, "is not overwritten"),
        (case, {"write_clean": tmp_path / "clean.parquet"}, r"End its name in \.jsonl"),
        (case, {"dtype": "bfloat16"}, "finer than bfloat16"),
    ]:
        with pytest.raises(InputError, match=message):
            run(changed, **options)
    monkeypatch.setattr(traceable, "free_bytes", lambda *_: 1000)
    monkeypatch.setattr(verb, "diagnose", None)
    with pytest.raises(InputError, match=r"needs about .* GB"):
        run(case)
