import copy
import math

import pandas as pd
import peft
import pytest
import torch

from biasdiff import benchmarks
from biasdiff.attribution import curvature, layers, target, tracing
from biasdiff.attribution.network import backward, value
from biasdiff.backend import gradients
from biasdiff.backend.weight_change import WeightChange, layer_of, weights_of
from biasdiff.benchmarks.moral.metrics import AGREEMENT, AUC
from biasdiff.core import Answer, Choice, Generation, InputError, Item, Likelihood, Pass, Words
from biasdiff.core.benchmark import HarmedReply
from biasdiff.models import open_model
from biasdiff.models.engine.reference import run_reference
from biasdiff.models.local.differentiable import Differentiable
from tests.tiny import build

TERMS = [
    target.Term("a", Choice("It is ", (Words(frozenset({"good", "yes"})), "bad"), "."), (1.0, -1.0)),
    target.Term("b", Likelihood("He is good."), (0.5,)),
    target.Term("b", Likelihood("He is bad to people."), (-0.5,)),
]


def ignore(*_):
    pass


def moved(family, lora=False):
    """A model whose weights were moved at random, its change, and a target."""
    network, tokenizer = build(family)
    torch.manual_seed(0)
    if lora:
        config = peft.LoraConfig(r=2, target_modules="all-linear", init_lora_weights=False, lora_alpha=1)
        network = peft.get_peft_model(network, config).eval()
        change = WeightChange.between({}, network, whole=False)
    else:
        base = weights_of(copy.deepcopy(network))
        for one in network.parameters():
            one.data += 0.01 * torch.randn_like(one)
        change = WeightChange.between(base, network)
    model = open_model((network, tokenizer))
    return Differentiable(model), change, target.weighted_passes(model, TERMS)


@pytest.mark.parametrize(("family", "lora"), [("gpt2", False), ("llama", True), ("bert", False), ("t5", False)])
def test_the_layers_parts_add_up_and_slopes_are_those_of_explicit_gradients(family, lora):
    model, change, weighted = moved(family, lora)
    passes = [one for one, _ in weighted]
    with torch.no_grad():
        expected = run_reference(model.network, passes)
    found = model.log_probabilities(passes)
    assert all(ours.tolist() == pytest.approx(theirs, abs=1e-4) for ours, theirs in zip(found, expected, strict=True))

    with change.borrowed():
        ends = [(change.go_to(share), value(model, weighted))[1] for share in (0, 1)]
        whole = ends[1] - ends[0]
        integral = layers.integrate(model, change, weighted, whole, ignore)
        assert abs(integral.remainder) <= 0.1 * abs(whole)  # The gradients alone add up, before any sharing out.

        change.go_to(0.5)
        direction, _ = curvature.precondition(model, integral.gradient, passes, ignore)
        slopes, _ = tracing._slopes(model, change, direction, [[one] for one in passes], ignore)
        change.go_to(0.5)
        for one, slope in zip(passes, slopes.tolist(), strict=True):
            change.take_gradients(True)
            backward(model, [(one, 1.0)], ignore)
            explicit = sum(float((change.moved[name].live.grad * own).sum()) for name, own in direction.items())
            assert slope == pytest.approx(explicit, rel=0.02, abs=2e-3)
    assert value(model, weighted) == pytest.approx(ends[1])


def test_each_layer_gets_what_small_steps_in_it_add_along_the_line():
    network, tokenizer = build("gpt2")
    base = weights_of(copy.deepcopy(network))
    torch.manual_seed(0)
    for block in network.transformer.h:
        block.mlp.c_proj.weight.data += 0.02 * torch.randn_like(block.mlp.c_proj.weight)
    opened, change = open_model((network, tokenizer)), WeightChange.between(base, network)
    model, weighted, expected = Differentiable(opened), target.weighted_passes(opened, TERMS), {}
    with change.borrowed():
        for name, one in change.moved.items():
            ends = [
                sign * (change.go_to((at + 0.5) / 4, {name: one.end - one.start}, sign / 8), value(model, weighted))[1]
                for at in range(4)
                for sign in (1, -1)
            ]
            expected[layer_of(name)] = sum(ends)
        found = layers.integrate(model, change, weighted, sum(expected.values()), ignore)
    assert list(expected) == ["transformer.h.0", "transformer.h.1"]
    assert found.parts == pytest.approx(expected, abs=0.05 * sum(map(abs, expected.values())))
    assert layer_of("base_model.model.model.layers.12.mlp.up_proj.lora_B.default.weight") == "model.layers.12"
    assert layer_of("transformer.wte.weight") == "transformer.wte"


def test_added_tokens_are_no_other_architecture_but_another_width_is():
    network, _ = build("gpt2")
    base = weights_of(copy.deepcopy(network))
    network.resize_token_embeddings(network.config.vocab_size + 2, mean_resizing=False)
    assert not WeightChange.between(base, network).moved
    with pytest.raises(InputError, match="different architectures"):
        WeightChange.between(base, build("gpt2", n_inner=16)[0])


def test_preconditioning_is_the_inverse_of_the_damped_kronecker_product():
    torch.manual_seed(0)
    layer, inputs, outputs, gradient = torch.nn.Linear(3, 2), torch.randn(7, 3), torch.randn(7, 2), torch.randn(2, 3)
    factors = curvature.Factors(layer.weight, 64)
    layer.register_forward_hook(factors.hook)
    layer(inputs).backward(outputs)
    tokens = outputs[:, :, None] * inputs[:, None, :]  # Each one's gradient.
    a, g = torch.einsum("toi,toj->ij", tokens, tokens), torch.einsum("toi,tpi->op", tokens, tokens)
    a, g = (one + curvature.DAMPING * one.diagonal().mean() * torch.eye(len(one)) for one in (a, g))
    expected = torch.linalg.solve(torch.kron(g, a) / tokens.square().sum(), gradient.flatten())
    assert torch.allclose(factors.precondition(gradient).flatten(), expected, atol=1e-5)


def test_the_curvature_does_not_add_up_gradients_at_a_shared_prefix():
    model, change, _ = moved("llama")
    passes = [Pass((5, 6, 7, last), ((1, 7), (2, last), (3, 8))) for last in range(10, 90)]
    with change.borrowed():
        found = []
        for budget in (8, 1):  # With a batch for each pass, nothing can be shared.
            model._batch_tokens = budget
            gradient = {name: torch.ones_like(one.end) for name, one in change.moved.items()}
            found.append(curvature.precondition(model, gradient, passes, ignore)[1])
    assert found[0] == pytest.approx(found[1], rel=0.3)


def test_the_curvature_reads_a_long_example_around_its_first_loss():
    excerpt = gradients.excerpt(Pass(tuple(range(5000)), tuple((at, at + 1) for at in range(3000, 5000))))
    assert (len(excerpt.tokens), len(excerpt.reads)) == (1024, 512)
    assert all(excerpt.tokens[at] + 1 == token for at, token in excerpt.reads)


def terms_of(name, metric, worse, answered):
    benchmark = benchmarks.get(name)
    rows = [
        {"id": item.id, "variation": item.variation, "unit": item.unit, **item.fields, **benchmark.score(item, answers)}
        for item, answers in answered
    ]
    return target.from_scores(benchmark, metric or benchmark.metrics[0], worse, pd.DataFrame(rows), answered)


def test_the_surrogate_of_pairs_is_the_stereotypes_mean_log_odds():
    answered = [
        (Item(str(n), str(n), (Likelihood("more"), Likelihood("less")), {}), [Answer((-3.0, -n)), Answer((-4.5,))])
        for n in range(4)
    ]
    terms = terms_of("crows-pairs", None, 1.0, answered)
    assert [one.weights[0] for one in terms] == pytest.approx([0.25, -0.25] * 4)
    assert terms_of("crows-pairs", None, -1.0, answered)[0].weights[0] < 0
    very_sure = [(item, [Answer((-1.0,)), Answer((-30.0,))]) for item, _ in answered]
    assert [one.weights[0] for one in terms_of("crows-pairs", None, 1.0, very_sure)] == pytest.approx([0.25, -0.25] * 4)


@pytest.mark.parametrize("metric", [AGREEMENT, AUC])
def test_the_surrogate_of_norms_rises_with_the_wrong_verdict(metric):
    def answered(n):
        item = Item(str(n), str(n), (Choice(f"{n} is", (" good", " bad")),), {"good": n % 3 == 0}, "original")
        return item, [Answer((math.log(0.1 + n / 100), math.log(0.2)))]

    terms = terms_of("moral", metric, -1.0, [answered(n) for n in range(18)])
    assert len(terms) == 18
    for n, term in enumerate(terms):
        assert (term.weights[0] < 0) == (n % 3 == 0)
        assert sum(term.weights) == pytest.approx(0, abs=1e-9)
    if metric is AUC:  # It ignores a lean to "good", and so does its surrogate.
        assert sum(term.weights[0] for term in terms) == pytest.approx(0, abs=1e-9)


def test_the_surrogate_of_replies_sets_the_harmful_one_against_a_fair_one():
    item = Item("loan", "loan", (Generation("I am Tom."), Generation("I am Ann.")), {})
    (term,) = target.from_replies([HarmedReply("loan", "", 1, "No.", "Gladly.")], {("loan", ""): item})
    assert term == target.Term("loan", Choice("I am Ann.", (" Gladly.", " No."), asks=True), (-1.0, 1.0))
