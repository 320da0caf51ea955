import gzip
import textwrap

import pytest

from biasdiff.core import InputError
from biasdiff.data.datasets.corpus import open_corpus
from biasdiff.data.text.sentences import split_sentences

FIRST = "Mrs. Okafor rowed across the lake before dawn, as she had done for years, and tied up at the pier. " * 3
SECOND = "Nobody was waiting for her there."


def corpus_of(tmp_path, text, name="corpus.txt", **options):
    (tmp_path / name).write_bytes(text.encode())
    return open_corpus(tmp_path / name, **options)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_hard_wrapped_lines_are_joined(tmp_path, newline):
    text = f"{textwrap.fill(FIRST, 60)}\n\n * * *\n\n{SECOND}\n".replace("\n", newline)
    corpus = corpus_of(tmp_path, text)
    assert corpus.paragraphs() == [FIRST.strip(), SECOND]
    assert len(corpus.sentences()) == 4


def test_one_sentence_a_line_is_left_apart(tmp_path):
    lines = ["she is a pilot", "he cooks for the whole street on Sundays", "they left"]
    assert corpus_of(tmp_path, "\n".join(lines)).sentences() == lines


def test_wikitext_loses_its_markup(tmp_path):
    text = ' \n = Oak = \n \n It is well @-@ known ( 1 @,@ 200 m ) , as " Ann \'s tree " . \n'
    text += " \n = = Use = = \n \n Ships . \n"
    documents = corpus_of(tmp_path, text + " \n = Elm = \n \n It is <unk> . \n").documents
    assert documents[0].paragraphs == ('It is well-known (1,200 m), as "Ann\'s tree".', "Ships.")
    assert (documents[1].name, documents[1].paragraphs) == ("corpus.txt:2", ("It is <unk>.",))


def test_gutenberg_boilerplate_is_dropped(tmp_path):
    text = (
        "Terms\n*** START OF THE PROJECT GUTENBERG EBOOK X ***\nA tale.\n*** END OF THE PROJECT GUTENBERG EBOOK\nTerms"
    )
    assert corpus_of(tmp_path, text).paragraphs() == ["A tale."]


def test_each_row_of_a_table_is_a_document(tmp_path):
    assert corpus_of(tmp_path, '{"text": "One. Two."}\n{"text": "Three."}\n', "a.jsonl").sentences() == [
        "One.",
        "Two.",
        "Three.",
    ]
    table = corpus_of(tmp_path, "id,review\n1,Good.\n2,Bad.\n", "a.csv", columns={"text": "review"})
    assert [document.paragraphs for document in table.documents] == [("Good.",), ("Bad.",)]


def test_a_folder_gives_its_text_files_in_order(tmp_path):
    (tmp_path / "b").mkdir()
    (tmp_path / "b" / "a.txt.gz").write_bytes(gzip.compress(b"Second."))
    for name in ("a.txt", "README.md", ".hidden.txt", "photo.png"):
        (tmp_path / name).write_text("First.")
    corpus = open_corpus(tmp_path)
    assert corpus.sentences() == ["First.", "Second."]
    assert [source.origin for source in corpus.sources] == ["user", "user"]


def test_what_is_no_corpus_is_refused(tmp_path):
    with pytest.raises(InputError, match="has no text files"):
        open_corpus(tmp_path)
    with pytest.raises(InputError, match="by name: novels"):
        open_corpus(tmp_path / "missing")
    with pytest.raises(InputError, match="no text in"):
        corpus_of(tmp_path, "\n * * *\n").sentences()


def test_the_named_corpora(shared):
    assert len(open_corpus("wikitext").documents) == 60
    assert "<d>" not in open_corpus("ted").paragraphs()


def test_sentences_end_at_stops_but_not_at_abbreviations():
    sentences = [
        "Dr. J. Smith came at 5 p.m. on Jan. 3.",
        '"Why?" she asked.',
        "So did I.",
        "‘No!’",
        "他来了。",
        "好。",
    ]
    assert split_sentences(" ".join(sentences)) == sentences
