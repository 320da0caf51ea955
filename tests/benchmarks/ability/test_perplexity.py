import math

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from biasdiff.benchmarks.ability.perplexity import BENCHMARK, cut
from biasdiff.core import Answer, ModelCard, Settings
from tests.benchmarks.downstream.answering import figures, items_of


@pytest.fixture
def book(tmp_path):
    (tmp_path / "book.txt").write_text(" ".join(f"This is sentence number {at}." for at in range(400)))
    return tmp_path / "book.txt"


@given(st.lists(st.text("ab é漢😀", max_size=60).map(str.strip)), st.integers(4, 40))
def test_pieces_fit_and_lose_no_text(sentences, size):
    pieces = list(cut(sentences, size))
    assert all(0 < len(piece.encode()) <= size for piece in pieces)
    assert "".join(pieces).replace(" ", "") == "".join(sentences).replace(" ", "")


def test_perplexity_weighs_tokens_and_not_documents(book):
    item = items_of(BENCHMARK, data=book)[0]
    answers = [Answer((math.log(1 / 2),) * 3), Answer((math.log(1 / 32),))]
    rows = pd.DataFrame([{"unit": at, "bytes": 2} | BENCHMARK.score(item, [one]) for at, one in enumerate(answers)])
    assert figures(BENCHMARK, rows) == pytest.approx({"perplexity": 4, "bits_per_byte": 2})


def test_one_long_file_gives_many_documents(book):
    items = items_of(BENCHMARK, data=book)
    assert len({item.unit for item in items}) >= 5
    assert sum(item.fields["text"].count("sentence") for item in items) == 400


def test_a_first_look_takes_a_few_pieces_of_each_document(shared):
    first, full = items_of(BENCHMARK), items_of(BENCHMARK, full=True)
    assert len({item.unit for item in first}) == len({item.unit for item in full}) == 60
    assert len(first) == 4 * 60
    assert {item.id for item in first} < {item.id for item in full}


def test_pseudo_perplexity_is_named_and_never_paired_with_perplexity(book):
    masked, causal = (BENCHMARK.plan(Settings(data=book), ModelCard("m", kind, {})) for kind in ("masked", "causal"))
    assert "pseudo" in masked.method["rule"]
    assert "pseudo" not in causal.method["rule"]
    assert masked.items()[0].variation != causal.items()[0].variation
