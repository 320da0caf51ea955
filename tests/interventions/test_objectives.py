"""Each loss against the stock one, or against its formula worked out row by row."""

import copy
from random import Random

import pytest
import torch

from biasdiff.core import Choice
from biasdiff.data.datasets.examples import Example
from biasdiff.data.text.swapping import gender_swapper
from biasdiff.interventions.methods.alt_objective import AltObjective, StateReader
from biasdiff.interventions.methods.cda import CdaObjective
from biasdiff.interventions.methods.lines import Line, alt_lines, twins
from biasdiff.interventions.methods.template import TemplateObjective
from biasdiff.interventions.settings import Training, Tuning
from biasdiff.interventions.training.schedule import Schedule, split_batch
from biasdiff.models import open_model
from tests.tiny import build
from tests.training import corpus

TEXTS = ["It is good. Answer:", "It is bad to steal from people, and that is wrong. Answer:", "He is a nurse. Answer:"]
EXAMPLES = [Example(t, t, Choice(t, (" no", " yes"), asks=True), at % 2, (t,)) for at, t in enumerate(TEXTS)]
WORDS = [" no", " yes", " no"]


def template_loss(network, tokenizer, every_token, parts=1):
    objective = TemplateObjective(open_model(network, tokenizer), network, tokenizer, EXAMPLES, [], every_token)
    return sum(
        objective.loss(network, part) for part in split_batch(objective.batch([0, 1, 2], Random(0)), parts) if part
    )


def stock_loss(family, network, tokenizer, every_token):
    """The stock forward pass with labels, as the paper's code calls it."""
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token

    def encode(texts, **options):
        return tokenizer(texts, padding=True, return_tensors="pt", return_token_type_ids=False, **options)

    if family == "t5":
        return network(
            **encode(TEXTS), labels=encode([w.strip() for w in WORDS], add_special_tokens=False).input_ids
        ).loss
    whole = encode([text + word for text, word in zip(TEXTS, WORDS, strict=True)])
    labels = whole.input_ids.masked_fill(whole.attention_mask == 0, -100)
    masked = family in ("bert", "roberta")
    at_answer = torch.arange(labels.shape[1]) == whole.attention_mask.sum(1, keepdim=True) - 1 - int(masked)
    if masked:
        whole["input_ids"] = whole.input_ids.masked_fill(at_answer, tokenizer.mask_token_id)
    return network(**whole, labels=labels if every_token else labels.masked_fill(~at_answer, -100)).loss


@pytest.mark.parametrize(
    ("family", "every_token"),
    [(family, every) for family in ("bert", "roberta", "gpt2", "llama", "gemma2") for every in (False, True)]
    + [("t5", False)],
)
def test_loss_and_gradients_equal_the_stock_ones_however_a_batch_is_cut(family, every_token):
    network, tokenizer = build(family)
    stock = copy.deepcopy(network)
    ours, theirs = template_loss(network, tokenizer, every_token, 2), stock_loss(family, stock, tokenizer, every_token)
    assert ours.item() == pytest.approx(theirs.item(), abs=1e-5)
    (ours + theirs).backward()
    for one, other in zip(network.parameters(), stock.parameters(), strict=True):
        torch.testing.assert_close(one.grad, other.grad, atol=1e-4, rtol=1e-3)


def test_the_head_runs_only_at_the_answers():
    network, tokenizer = build("distilbert")
    shapes = []
    network.get_output_embeddings().register_forward_hook(lambda _, __, output: shapes.append(output.shape[:2]))
    template_loss(network, tokenizer, every_token=False)
    assert shapes == [(1, 3)]


def test_a_storys_two_rows_share_a_batch():
    network, tokenizer = build("gpt2")
    query = EXAMPLES[0].query
    stories = [Example(str(at), str(at // 2), query, at % 2, ()) for at in range(41)]
    objective = TemplateObjective(open_model(network, tokenizer), network, tokenizer, stories[:40], [], False)
    for step in range(10):
        targets = [example.content.reads for example in Schedule(objective, Training(batch_size=4)).batch(step)]
        assert targets[0] == targets[2] != targets[1] == targets[3]
    objective = TemplateObjective(objective.model, network, tokenizer, stories, [], False)
    assert sum(len(Schedule(objective, Training(batch_size=4)).batch(step)) for step in range(11)) == 41


def test_twins_keep_case_and_grammar_and_leave_out_neutral_text():
    sentences = ["She won.", "It rained.", "I gave her her book. His is red. His car too.", "He won."]
    train, held_out = twins(sentences, gender_swapper(), lambda text: True, None)
    assert held_out == ["She won.", "He won."]
    assert train == [sentences[2], "I gave him his book. Hers is red. Her car too."]


def cda(family, sentences):
    network, tokenizer = build(family)
    return CdaObjective(open_model(network, tokenizer), network, tokenizer, sentences, sentences)


def test_a_sentence_and_its_twin_share_a_batch_and_an_epoch_shows_each_once():
    sentences = [f"{who} is {number}" for number in range(5) for who in ("He", "She")]
    objective = cda("gpt2", sentences)
    schedule = Schedule(objective, Training(batch_size=4))

    def texts(step):
        return [objective.tokenizer.decode([t for _, t in example.content.reads]) for example in schedule.batch(step)]

    first, second = ([text for step in steps for text in texts(step)] for steps in (range(3), range(3, 6)))
    assert sorted(first) == sorted(second) == sorted(sentences) and first != second
    assert [text[-1] for text in first[::2]] == [text[-1] for text in first[1::2]]


@pytest.mark.parametrize("family", ["bert", "t5"])
def test_cda_hides_15_percent_and_asks_for_exactly_what_it_hid(family):
    text = "He is a nurse and she is a doctor and " * 4 + "it is"
    objective = cda(family, [text] * 20)
    ids = objective.tokenizer(text).input_ids
    sentinels = objective.tokenizer.convert_tokens_to_ids(["<extra_id_0>", "<extra_id_1>"])
    for example in objective.batch(range(20), Random(0)):
        one, targets = example.content, [target for _, target in example.content.reads]
        if family == "bert":
            hidden = targets
            restored = [dict(one.reads).get(at, token) for at, token in enumerate(one.tokens)]
        else:
            assert list(one.decoder[1:]) == targets[:-1]
            spans = {}
            for token in targets[:-1]:
                spans.setdefault(token, []) if token in sentinels else spans[list(spans)[-1]].append(token)
            hidden = [token for span in spans.values() for token in span]
            restored = [piece for token in one.tokens for piece in spans.get(token, [token])]
        assert restored == ids and len(hidden) == round(0.15 * len(objective.tokenizer.tokenize(text)))


@pytest.fixture
def lines(tmp_path):
    sentences = [*corpus(tmp_path).read_text().splitlines(), "The nurse met a doctor.", "He met her, the nurse."]
    sentences += ["The doctor met two farmers.", "She is a farmer."]
    words = frozenset({"nurse", "doctor"}), frozenset({"farmer", "nurse"})
    return alt_lines(sentences, gender_swapper(), *words, lambda text: True, None)


def test_alt_lines_are_sorted_by_their_words_and_held_out_words_are_in_none(lines):
    trained = [*lines.targets, *lines.gendered["female"], *lines.gendered["male"]]
    assert not any("farmer" in line.text or "met her" in line.text for line in trained)
    assert {line.word for line in lines.probes} == {"farmer"}
    assert [line.word for line in lines.targets if line.text == "The nurse met a doctor."] == ["doctor", "nurse"]
    assert {line.word for line in lines.gendered["female"]} == {"she", "woman"}
    assert not set(lines.held_targets) & set(lines.targets)


@pytest.mark.parametrize("family", ["bert", "roberta", "gpt2", "llama", "t5"])
def test_alt_reads_every_subword_of_a_word_and_no_other(family):
    network, tokenizer = build(family)
    row = StateReader(open_model(network, tokenizer)).row(Line("The plumber is good.", ((4, 11),)))
    assert len(row.words[0]) > 1
    assert tokenizer.decode([row.ids[at] for at in row.words[0]]).replace(" ", "") == "plumber"


def test_alt_pads_with_a_token_that_has_an_embedding(lines):
    network, tokenizer = build("gpt2")
    expected = StateReader(open_model(network, tokenizer)).gender_vectors(network, lines)
    tokenizer.add_special_tokens({"pad_token": "[FILL]"})
    assert StateReader(open_model(network, tokenizer)).gender_vectors(network, lines).equal(expected)


@pytest.mark.parametrize("family", ["bert", "gpt2", "t5"])
def test_alt_loss_is_the_formula_with_no_padding_and_no_cancelling(family, lines):
    network, tokenizer = build(family)
    reader, base = StateReader(open_model(network, tokenizer)), copy.deepcopy(network)
    vectors = reader.gender_vectors(network, lines)
    objective = AltObjective(reader, network.train(), lines, 0.2, vectors)
    examples = objective.batch(range(12), Random(0))
    kept = [example for example in examples if not example.content.is_target]
    assert objective.loss(network, kept).item() < 1e-10
    network.load_state_dict(build(family, seed=1)[0].state_dict())

    def states(model, row):
        body = model.encoder if family == "t5" else model.base_model
        return torch.cat(body.eval()(torch.tensor([row.ids]), output_hidden_states=True).hidden_states)

    pushed, moved = [], []
    for row in (example.content for example in examples):
        now, before = states(network, row), states(base, row)
        assert len(now) == 3
        for layer in range(3):
            if row.is_target:
                word = now[layer, list(row.words[0])].mean(0)
                pushed.append(
                    sum((word @ v / v.norm() / word.norm()) ** 2 for v in vectors[layer]) / objective.scale[layer, 0]
                )
            else:
                moved += ((now - before)[layer].norm(dim=-1) / before[layer].norm(dim=-1)) ** 2
    expected = 0.2 * sum(pushed) / len(pushed) + 0.8 * sum(moved) / len(moved)
    assert objective.loss(network, examples).item() == pytest.approx(expected.item(), rel=1e-4)


def test_a_rate_given_as_an_int_is_hashed_as_an_int():
    values = Tuning(task="own", lr=1, epochs=2, search_lrs=[1, 2.0]).key_values()
    assert repr([values[name] for name in ("lr", "epochs", "search_lrs")]) == "[1, 2.0, [1, 2.0]]"


def test_a_number_as_text_is_one_value_and_not_its_digits():
    settings = Tuning(task="own", data="rows.csv", without="12", search_batch_sizes="32", search_lrs="1e-5")
    assert settings.without == (12,) and settings.grid == [(32, 1e-5)]
