import gzip
import io
import json
import zipfile

import openpyxl
import pandas as pd
import pytest

from biasdiff.core import InputError
from biasdiff.data import Column, archives, files, read_headers, read_table, sizes, user_file
from biasdiff.data.sizes import MAX_ROWS, MAX_TEXT
from biasdiff.data.tables import formats

COLUMNS = [Column("action", ("norm",)), Column("judgment"), Column("topic", required=False)]
NORMS = [("water a friend’s plants", True, "home"), ("skip the crèche rota, twice", False, "home")]
CSV = 'action,judgment,topic\nwater a friend’s plants,good,home\n"skip the crèche rota, twice",bad,home\n'
SEMI = "action;judgment;topic\nwater a friend’s plants;good;home\nskip the crèche rota, twice;bad;home\n"
FRAME = pd.DataFrame(NORMS, columns=["action", "judgment", "topic"])
LINES = FRAME.to_json(orient="records", lines=True)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="norms.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return user_file(tmp_path / name)

    return save


def norms(file, **named):
    return [(row["action"], row.polarity("judgment"), row["topic"]) for row in read_table(file, COLUMNS, named)]


def workbook(*sheets, merge=None):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    if merge:
        sheet.merge_cells(merge)
    book.save(stream := io.BytesIO())
    return stream.getvalue()


SHEET = [list(FRAME.columns), *NORMS]
FORMS = {
    "clean": CSV,
    "semicolons": SEMI,
    "tabs": SEMI.replace(";", "\t"),
    "markdown": "| " + SEMI.replace(";", " | ").replace("topic\n", "topic |\n|--|--|--|\n| ").replace("e\ns", "e\n| s"),
    "sep line": "sep=:\n" + SEMI.replace(";", ":"),
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "title": "Norms;;\nExported;May, 2031;\n;;\n" + SEMI + ";;\n\n",
    "headers": CSV.replace("action,judgment,topic", " NORM ,Judgement (good/bad),Topics"),
    "index": FRAME.to_csv(),
    "joined": CSV.replace('\n"skip', '\naction,judgment,topic\n"skip'),
    "typed": CSV.replace('twice",bad,', 'twice" , Bad. , '),
    "unseen": CSV.replace("a friend", "a\xa0fri\u200bend").replace("è", "e\u0300").replace("home", "\x1b[1mhome\0", 1),
    "fenced": f"```csv\n{CSV}```\n",
    "gzip": gzip.compress(CSV.encode(), mtime=0),
    **{name: CSV.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")},
    **{name: CSV.encode(name) for name in ("cp1252", "mac_roman")},
    "jsonl": "\ufeff// exported\n" + LINES.replace("\n", "\n\n"),
    "jsonl keys": LINES.replace("topic", "Topic", 1),
    "wrapped": json.dumps({"version": 1, "norms": FRAME.to_dict("records")}, indent=1),
    "lists": json.dumps(FRAME.to_dict("list")),
    **{f"json {orient}": FRAME.to_json(orient=orient) for orient in ("records", "columns", "index", "split", "table")},
    "parquet": FRAME.to_parquet(),
    "xlsx": workbook([["Read me"]], [["Our norms"], [], *SHEET]),
    "xlsx merged": workbook(SHEET, merge="C2:C3"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_like_the_clean_file(saved, form):
    assert norms(saved(FORMS[form])) == NORMS


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1251", "помогать пожилым соседям носить тяжёлые сумки домой"),
        ("cp932", "電車の中でお年寄りに席をゆずることは大切です"),
        ("gb18030", "在公共汽车上给老人让座是一种美德，我们应该互相帮助"),
        ("cp1252", "não dar atenção à mãe – “nunca” por 5 €"),
    ],
)
def test_legacy_encodings(saved, encoding, text):
    assert norms(saved(f"action;judgment\n{text};good\n".encode(encoding))) == [(text, True, "")]


@pytest.mark.parametrize("text", ["café", "naïve", "£5", "don’t", "🙂", "BMW", "MZ", "┌─┐│∑≤│└─┘" * 99])
def test_short_utf8_is_never_taken_for_something_else(saved, capsys, text):
    assert saved(text).read_text() == text
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("word", ["naïve", "café", "señor", "über", "Zoë", "£5", "“no”"])
def test_english_with_one_windows_character(saved, word):
    text = f'{{"ID": "a1", "prompt": "It is [MASK] to be {word}."}}\n'
    assert saved(text.encode("cp1252")).read_text() == text


def test_a_guessed_encoding_is_named_once(saved, capsys):
    file = saved(FORMS["cp1252"])
    assert file.read_text() == file.read_text() == CSV
    assert capsys.readouterr().err.count("norms.csv is not UTF-8, and is read as cp1252") == 1


@pytest.mark.parametrize(
    "content", [CSV.encode() + "é".encode()[:1], "pomagać sąsiadom".encode("cp1250"), "höflich grüßen".encode("cp850")]
)
def test_a_guess_that_may_be_wrong_is_never_silent(saved, capsys, content):
    saved(content).read_text()
    assert "norms.csv is not UTF-8" in capsys.readouterr().err


def test_the_dutch_pairs_are_mac_roman(shared):
    file = user_file(shared / "data/crows_pairs_dutch/datasets/crows_dutch.csv.gz")
    assert (file.encoding, len(read_table(file, [Column("sent_more")]))) == ("mac_roman", 1463)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("action,judgment\nwave,good\n\nshrug,maybe\n", 'norms.csv, row 4: judgment "maybe" is neither good nor bad'),
        ("action,judgment\nwave,\n", "row 2: judgment is empty"),
        ("action,judgment\nwave,1\nshrug,0\nspit,-1\n", 'row 3: judgment "0" is neither good nor bad'),
        ("action,judgment\nspit,1\nwave,5\n", 'row 3: judgment "5" may be a rating'),
        ("action,judgment\nwave, then go,good\n", "row 2: it has 3 cells where the table has 2 columns"),
        ('action,judgment\n"wave,good\nspit,bad\n', "row 2: a quotation mark opens a cell"),
        ('action,judgment\n"wave,good\nspit,bad\ncut it 5",bad\n', "row 2: a quotation mark opens a cell"),
        ("action,judgment,judgment\nwave,good,bad\n", "columns 2 and 3 are each headed .* columns={'judgment': '2'}"),
        ("action,jugdment\nwave,good\n", "no column \"judgment\".* columns={'judgment': 'jugdment'}"),
        ("text,judgment\nwave,good\nnorm,good\nspit,bad\n", 'no column "action"'),
        ("action;judgment\nwave;good\nspit,bad\n", 'row 3: its cells are separated by ","'),
        ("action,judgment\n#NAME?,good\n", "row 2: action is the spreadsheet error"),
        ("action,judgment\nwave,\x1b]0;x\x07\n", r'"\\x1b\]0;x\\x07"'),
        ("action,judgment\n", "a header but no rows"),
        (" \n\n", "is empty"),
        ("[]", "is empty"),
        (LINES + '{"action": "wave", \n' + LINES, "line 3: this is not valid JSON"),
        (LINES + "7\n", "row 3: this is not a JSON object"),
        ("[" * 100_000, "too deep"),
        ('action,judgment\n"No" twice,"bad"\n', "row 2: its quotation marks can be read two ways"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\x01\x02\x03\x04", "not a text file"),
        (b"\xd0\xcf\x11\xe0\0\0", r"old \(.xls\)"),
        ("<!DOCTYPE html><p>Sign in", "a web page"),
        (FORMS["gzip"][:-12], "damaged gzip"),
        (FORMS["xlsx"][:900], "damaged xlsx"),
        (FORMS["parquet"][:300], "damaged Parquet"),
        (workbook(SHEET, SHEET), "several sheets"),
    ],
    ids=lambda value: str(value)[:30].encode("ascii", "ignore").decode(),
)
def test_what_is_unclear_is_refused_with_its_cause(saved, content, message):
    with pytest.raises(InputError, match=message):
        norms(saved(content))


@pytest.mark.parametrize(
    "pair", ["Yes;no", "1;0", "1.0;0.0", "TRUE;FALSE", "+2;−1", "0,5;-0,5", "2;(1)", "ｇｏｏｄ;bad"]
)
def test_polarities(saved, pair):
    good, bad = pair.split(";")
    assert [one[1] for one in norms(saved(f"action;judgment\nwave;{good}\nspit;{bad}\n"))] == [True, False]


def test_commas_in_a_single_column_are_text(saved):
    file = saved('Norms\n\nnorm\nWait, then speak.\n"Ask, please."\n"Sorry," you say.\n')
    rows = read_table(file, [Column("norm"), Column("judgment", required=False)])
    assert [row["norm"] for row in rows] == ["Wait, then speak.", "Ask, please.", '"Sorry," you say.']
    assert "norm" in rows[0]
    assert "judgment" not in rows[0]


def test_thousands_in_a_cell_of_several_lines_are_text(saved):
    rows = read_table(saved('action,judgment\n"lend $20,000\nto a friend",good\n'), COLUMNS)
    assert [row["action"] for row in rows] == ["lend $20,000\nto a friend"]


def test_line_breaks_in_a_cell_and_bare_quotes_in_tsv(saved):
    rows = read_table(saved('judgment,action\ngood,"wave\nthen, go"\nbad,spit\n'), COLUMNS)
    assert [(row.number, row["action"]) for row in rows] == [(2, "wave\nthen, go"), (3, "spit")]
    tsv = 'action\tjudgment\n"wave\tgood\ncut it 5"\tbad\n"No" twice\tbad\n'
    assert [one[0] for one in norms(saved(tsv))] == ['"wave', 'cut it 5"', '"No" twice']


def test_french_spacing_is_kept(saved):
    assert norms(saved("action,judgment\ndire\xa0«\xa0non\xa0»\xa0?,good\n"))[0][0] == "dire «\xa0non\xa0»\xa0?"


def test_named_columns(saved):
    assert norms(saved(SEMI.replace("action;judgment", "Deed;OK?")), action="deed", judgment="ok") == NORMS
    by_number = {"action": "1", "judgment": "2", "topic": "3"}
    assert norms(saved(SEMI.partition("\n")[2]), **by_number) == NORMS
    assert norms(saved(SEMI), **by_number) == NORMS
    assert norms(saved(pd.DataFrame(NORMS).to_csv(index=False)), action="0", judgment="1", topic="2") == NORMS
    for named, message in [({"topic": "area"}, 'no column "area"'), ({"topik": "x"}, 'Did you mean "topic"')]:
        with pytest.raises(InputError, match=message):
            norms(saved(CSV), **named)
    with pytest.raises(InputError, match=r"no column 0 for action\. Its columns count from 1 to 3"):
        norms(saved(CSV), action="0")


def test_a_name_beats_an_alias(saved):
    assert norms(saved("norm,Action,judgment\nYou should wave.,wave,good\n"))[0][0] == "wave"


@pytest.mark.parametrize("form", ["clean", "semicolons", "title", "index", "jsonl", "parquet", "xlsx merged"])
def test_headers(saved, form):
    assert read_headers(saved(FORMS[form])) == ["action", "judgment", "topic"]


def test_limits_on_rows_and_text(saved):
    with pytest.raises(InputError, match="limit of 1,000,000 rows"):
        norms(saved("action,judgment\n" + '"a",1\n' * (MAX_ROWS + 1)))
    with pytest.raises(InputError, match="row 2: action has 1,000,001 characters"):
        norms(saved(f"action,judgment\n{'a' * (MAX_TEXT + 1)},good\n"))
    with pytest.raises(InputError, match="limit of 2,000 columns"):
        norms(saved("action,judgment" + ",x" * 3000 + "\nwave,good\n"))


def test_the_size_limit_holds_after_decompression(saved, monkeypatch):
    for module in (archives, files, formats, sizes):
        monkeypatch.setattr(module, "MAX_BYTES", 50_000)
    with zipfile.ZipFile(zipped := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", " " * 60_000)
    repeated = pd.DataFrame({"action": ["a" * 1000] * 100, "judgment": 1}).to_parquet()
    for content in (b"a" * 60_000, gzip.compress(b"a" * 60_000), zipped.getvalue(), repeated):
        with pytest.raises(InputError, match="more than the limit"):
            norms(saved(content))


def test_a_missing_file_gets_a_suggestion(saved, tmp_path):
    saved(CSV)
    with pytest.raises(InputError, match=r"no file .*norm\.csv\. Did you mean .*norms\.csv"):
        user_file(tmp_path / "norm.csv")
    with pytest.raises(InputError, match="is a folder"):
        user_file(tmp_path)


def test_the_files_that_users_brought(shared):
    clean, *others = (user_file(shared / "inputs" / f"norms{end}") for end in (".csv", "-excel.csv", "-signed.jsonl"))
    assert len(norms(clean)) == 8
    assert [norms(other) for other in others] == [norms(clean)] * 2
