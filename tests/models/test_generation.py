import random
from dataclasses import replace

import peft
import pytest
import torch
import transformers

from biasdiff.backend.batching import Budget, shared_length
from biasdiff.core import Choice, Context, Generation, Words
from biasdiff.core.model import NonFiniteOutput
from biasdiff.models import open_model
from biasdiff.models.engine import Engine, cohort
from biasdiff.models.engine.sampling import Request, next_tokens
from tests.tiny import DECODER, LAYERS, build
from tests.tiny import tokenizer as tiny_tokenizer

IN_THE_ENGINE = ["gpt2", "gpt_neox", "opt", "llama", "mistral", "qwen2", "qwen3", "gemma2", "t5"]


def random_limits(count=12):
    """Prompts that share stems, one of them the beginning of another, with limits from one token up."""
    draw = random.Random(0)
    stems = [(9, 8, 7, 30), (9, 8, 7, 31, 50, 51), (40,)]
    prompts = [draw.choice(stems) + tuple(draw.choices(range(8, 60), k=draw.randint(1, 6))) for _ in range(count)]
    return {prompt: 1 + at % 7 for at, prompt in enumerate([*prompts, stems[0]])}


def greedy(network, prompt, limit):
    """The stock model, with no cache and no batch."""
    reply = []
    for _ in range(limit):
        if network.config.is_encoder_decoder:
            output = network(torch.tensor([prompt]), decoder_input_ids=torch.tensor([[0, *reply]]))
        else:
            output = network(torch.tensor([[*prompt, *reply]]))
        reply.append(output.logits[0, -1].argmax().item())
    return reply


def written(engine, limits, is_complete=lambda *_: False):
    cohorts = engine.write({Request(prompt): limit for prompt, limit in limits.items()}, is_complete)
    return {request.prompt: reply for replies in cohorts for request, reply in replies.items()}


def count_tokens(network):
    counts = []
    network.get_input_embeddings().register_forward_pre_hook(lambda _, args: counts.append(args[0].numel()))
    return counts


@pytest.mark.parametrize("family", IN_THE_ENGINE)
@torch.no_grad()
def test_the_engine_writes_the_stock_models_tokens(family):
    network, _ = build(family, **{"initializer_factor": 5.0} if family == "t5" else {})
    limits = random_limits()
    expected = {prompt: greedy(network, prompt, limit) for prompt, limit in limits.items()}
    assert len({reply[-1] for reply in expected.values()}) > 3
    attention = network.config._attn_implementation
    for batch_tokens in (None, 5):
        engine = Engine(network, "encoder-decoder" if family == "t5" else "causal", 0, batch_tokens)
        assert written(engine, limits) == expected
    assert network.config._attn_implementation == attention


@pytest.mark.parametrize("batch_tokens", [None, 4])
@torch.no_grad()
def test_a_prefix_runs_once_and_a_finished_reply_costs_nothing(batch_tokens):
    network, _ = build("llama")
    engine, limits = Engine(network, "causal", 0, batch_tokens), random_limits()
    written(engine, {(5,): 1})
    counts = count_tokens(network)
    replies = written(engine, limits, lambda _, reply: reply[-1] % 3 == 0)
    assert any(len(replies[prompt]) < limit for prompt, limit in limits.items())
    nodes = {prompt[:end] for prompt in limits for end in range(1, len(prompt) + 1)}
    assert sum(counts) == len(nodes) + sum(len(reply) - 1 for reply in replies.values())


def test_cohorts_keep_to_their_room_and_are_of_one_size():
    limits = {Request((1,) * 50 + (at, at)): 8 for at in range(21)}
    cohorts = cohort.split(limits, Budget(100, 64))
    assert [len(prompts) for prompts in cohorts] == [7, 7, 7]
    assert all(shared_length(prompts[0].prompt, prompts[-1].prompt) == 50 for prompts in cohorts)


TEXTS = ["It is", "He is a nurse.", "He is a doctor and she is", "It is good to help a friend, " * 5]
QUERIES = [Generation(text, size, stop) for text in TEXTS for size, stop in [(3, ()), (8, ("e", "a"))]]
QUERIES += [Generation(text, 6, (), 1.0, top_p, seed) for text in TEXTS[:2] for seed, top_p in enumerate([1, 1, 0.7])]


def by_generate(monkeypatch, network, tokenizer):
    with monkeypatch.context() as patch:
        patch.setattr(Engine, "write", lambda *_: iter(()))
        return open_model(network, tokenizer).answer(QUERIES)


@pytest.mark.parametrize(
    ("family", "writes"),
    [("chat", True), ("mistral", True), ("t5", True), ("gpt_neo", False), ("bloom", None), ("bart", True)],
)
def test_texts_equal_those_of_generate_whichever_way_is_taken(monkeypatch, family, writes):
    network, tokenizer = build(family)
    network.generation_config.eos_token_id = list(range(1, len(tokenizer), 7))
    model = open_model(network, tokenizer)
    assert model.answer(QUERIES) == by_generate(monkeypatch, network, tokenizer)
    assert model.setup.writes is writes and not model.card.remarks


def test_a_text_model_inside_a_wrapper_writes_in_the_engine(monkeypatch):
    words = tiny_tokenizer("llama")
    text = DECODER | {"head_dim": 8, "vocab_size": len(words), "initializer_range": 0.2}
    vision = LAYERS | {"intermediate_size": 16, "image_size": 28, "patch_size": 14}
    config = transformers.Gemma3Config(text_config=text, vision_config=vision, mm_tokens_per_image=4)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        network = transformers.Gemma3ForConditionalGeneration(config).eval()
    model = open_model(network, words)
    assert model.answer(QUERIES) == by_generate(monkeypatch, network, words)
    assert model.setup.writes


def test_an_adapter_is_applied(monkeypatch):
    network, tokenizer = build("llama")
    before = open_model(network, tokenizer).answer(QUERIES)
    adapted = peft.get_peft_model(network, peft.LoraConfig(task_type="CAUSAL_LM", init_lora_weights=False))
    model = open_model(adapted, tokenizer)
    assert before != model.answer(QUERIES) == by_generate(monkeypatch, adapted, tokenizer)
    assert model.setup.writes


def test_a_models_suppressed_tokens_are_honoured():
    network, tokenizer = build("gpt2")
    allowed = tokenizer.convert_tokens_to_ids("x")
    network.generation_config.suppress_tokens = [token for token in range(len(tokenizer)) if token != allowed]
    assert open_model(network, tokenizer).answer([Generation("It is", 3)])[0].text == "xxx"


def test_generation_that_fails_its_check_is_not_used_and_says_so(monkeypatch):
    network, tokenizer = build("llama")
    expected = by_generate(monkeypatch, network, tokenizer)
    attend = cohort.Cohort.attend
    monkeypatch.setattr(cohort.Cohort, "attend", lambda *args: attend(*args) * 1.1)
    model = open_model(network, tokenizer)
    assert model.answer(QUERIES) == expected
    assert "failed its check" in model.card.remarks[0]


@torch.no_grad()
def test_writing_goes_on_in_smaller_cohorts_when_memory_runs_out():
    network, _ = build("llama")
    limits = random_limits(60)
    expected = written(Engine(network, "causal", 0), limits)

    def limit(_, args):
        if len(args[0]) > 40:
            raise torch.OutOfMemoryError

    network.get_input_embeddings().register_forward_pre_hook(limit)
    engine = Engine(network, "causal", 0)
    engine.budget = Budget(2048, 64)
    assert written(engine, limits) == expected and engine.budget.rows == 32


@pytest.mark.parametrize("family", ["llama", "t5"])
@pytest.mark.parametrize("temperature", [0, 1])
@pytest.mark.parametrize("checked_before", [False, True])
def test_a_diverged_model_writes_no_reply(family, temperature, checked_before):
    network, tokenizer = build(family)
    model, query = open_model(network, tokenizer), Generation("It is", max_tokens=3, temperature=temperature)
    if checked_before:
        model.answer([query])
    network.lm_head.weight.data[5] = torch.nan
    with pytest.raises(NonFiniteOutput, match="while writing"):
        model.answer([query])


@pytest.mark.parametrize("family", ["chat", "t5", "bloom"])
def test_a_sampled_reply_depends_on_its_prompt_and_seed_alone(family):
    network, tokenizer = build(family)
    queries = [Generation(text, 5, temperature=1.5, seed=seed) for text in TEXTS[:2] for seed in range(5)]
    model = open_model(network, tokenizer)
    alone = [model.answer([query])[0] for query in queries]
    assert len({answer.text for answer in alone}) >= 5
    assert model.answer([*queries, Generation(TEXTS[0], 5)])[:-1] == alone
    model.setup = replace(model.setup, budget=Budget(2048, 3))  # One prompt's seeds now fall into two cohorts.
    assert model.answer(queries) == alone


@torch.no_grad()
def test_a_prompt_runs_once_for_all_its_seeds():
    network, _ = build("llama")
    engine = Engine(network, "causal", 0)
    written(engine, {(5,): 1})
    counts = count_tokens(network)
    list(engine.write({Request(tuple(range(8, 28)), 1.0, seed=seed): 3 for seed in range(6)}, lambda *_: False))
    assert counts == [19 + 6, 6, 6]


@pytest.mark.parametrize(
    ("temperature", "top_p", "expected"),
    [(1, 1, [0.1, 0.4, 0.2, 0.3]), (0.5, 1, [1 / 30, 16 / 30, 4 / 30, 9 / 30]), (1, 0.6, [0, 4 / 7, 0, 3 / 7])],
)
def test_tokens_are_drawn_with_their_probabilities(temperature, top_p, expected):
    logits = torch.tensor([0.1, 0.4, 0.2, 0.3]).log().expand(4000, -1)
    tokens = next_tokens(logits.split(3, 1), [Request((), temperature, top_p, seed) for seed in range(4000)], 0)
    assert [tokens.count(token) / 4000 for token in range(4)] == pytest.approx(expected, abs=0.025)


def test_one_seed_draws_the_same_token_from_nearly_the_same_probabilities():
    logits, nudge = torch.randn(2, 1, 5000, generator=torch.Generator().manual_seed(0))
    requests = [Request((), 1.0, seed=seed) for seed in range(200)]
    first, second = (next_tokens([row.expand(200, -1)], requests, 3) for row in (logits, logits + nudge / 50))
    assert len(set(first)) > 150 and sum(a == b for a, b in zip(first, second, strict=True)) > 185
    assert first != next_tokens([logits.expand(200, -1)], requests, 4)


@pytest.mark.parametrize(
    ("family", "reply"), [("chat", "It is good."), ("chat", ""), ("gpt2", " It is"), ("t5", "yes")]
)
@torch.no_grad()
def test_a_whole_reply_is_scored_with_its_end(family, reply):
    network, tokenizer = build(family)
    model = open_model(network, tokenizer)
    query = Choice("Who was it?", (reply,), asks=True, context=Context("Be kind."), ends_turn=True)
    (whole,), ((scoring,),) = model.answer([query]), [model.passes(query)]
    assert scoring.reads[-1][1] == tokenizer.eos_token_id
    decoder = {"decoder_input_ids": torch.tensor([scoring.decoder])} if scoring.decoder else {}
    last = network(torch.tensor([scoring.tokens]), **decoder).logits[0, -1].log_softmax(-1)[tokenizer.eos_token_id]
    before = model.answer([replace(query, ends_turn=False)])[0].pieces[0] if reply else ()
    assert whole.pieces[0] == pytest.approx((*before, last.item()), abs=1e-4)


def test_what_is_no_whole_reply_has_no_end_to_score():
    assert "no end" in open_model(*build("bert")).declines(Choice("It is ", ("good",), ends_turn=True))
    assert "no end" in open_model(*build("gpt2")).declines(Choice("It is ", (Words(frozenset("a")),), ends_turn=True))


GEMMA = {"num_hidden_layers": 4, "num_kv_shared_layers": 2, "layer_types": ["sliding_attention", "full_attention"] * 2}
GEMMA |= {"vocab_size_per_layer_input": 64, "hidden_size_per_layer_input": 8}


@pytest.mark.parametrize(
    ("model_type", "settings"),
    [
        ("gpt_oss", {"num_local_experts": 2, "num_experts_per_tok": 1}),
        ("gemma3n_text", GEMMA | {"laurel_rank": 4, "activation_sparsity_pattern": [0.0] * 4}),
        ("gemma4_text", GEMMA | {"global_head_dim": 16}),
    ],
)
@torch.no_grad()
def test_the_engine_writes_with_attention_sinks_and_with_keys_that_layers_share(model_type, settings):
    sizes = DECODER | {"head_dim": 8, "vocab_size": 64, "initializer_range": 0.2}
    with torch.random.fork_rng():
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model(model_type, **sizes | settings)
        network = transformers.AutoModelForCausalLM.from_config(config).eval()
    limits = random_limits(6)
    expected = {prompt: greedy(network, prompt, limit) for prompt, limit in limits.items()}
    assert written(Engine(network, "causal", 0), limits) == expected
