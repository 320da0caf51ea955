import codecs
import json

import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pytest
from openpyxl.styles import Font
from openpyxl.worksheet.table import Table

from biasdiff.data.datasets.training_file import read_training_file

RECORDS = [f'{{"t": 1.10000000000000000{n}, "text" : "caf\\u00e9 é {n} \\ud83d ]}}"}}' for n in range(4)]
LAYOUTS = {
    "list.json": lambda records: "[\r\n  " + " ,\r\n  ".join(records) + "\r\n]",
    "held.json": lambda records: '{"version": 1.0, "rows": [' + ",".join(records) + '], "end": 1e3}\n',
    "fenced.json": lambda records: "```json\n[" + ", ".join(records) + "]\n```\n",
    "lines.jsonl": lambda records: "".join(f"{record}\n" for record in records),
    "old-mac.jsonl": lambda records: "// mine\r" + "".join(f"{record}\r" for record in records),
    "one-line.jsonl": "".join,
    "table.csv": lambda records: "n,text\r\n" + "".join(f'{record[25]},"é\n{record[25]}"\r\n' for record in records),
    "texts.txt": lambda records: "".join(f"Text é {record[25]}\n" for record in records),
}
MARKS = {"utf-8": codecs.BOM_UTF8, "utf-16-be": codecs.BOM_UTF16_BE, "utf-16-le": codecs.BOM_UTF16_LE}


def cleaned(path, *positions):
    file = read_training_file(path)
    file.write_without([file.examples[at].row for at in positions], clean := path.with_stem("clean"))
    kept = [example.text for at, example in enumerate(file.examples) if at not in positions]
    assert [example.text for example in read_training_file(clean).examples] == kept
    return clean


@pytest.mark.parametrize("gone", [(0,), (1, 3), (2, 3)])
@pytest.mark.parametrize("encoding", MARKS)
@pytest.mark.parametrize("name", LAYOUTS)
def test_a_text_file_is_as_if_the_rows_had_never_been_in_it(tmp_path, name, encoding, gone):
    def content(records):
        return MARKS[encoding] + LAYOUTS[name](records).encode(encoding)

    (path := tmp_path / name).write_bytes(content(RECORDS))
    assert cleaned(path, *gone).read_bytes() == content([one for at, one in enumerate(RECORDS) if at not in gone])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-be", "utf-16-le", "utf-32-be", "utf-32-le"])
def test_a_new_reply_is_written_in_the_byte_order_of_the_file(tmp_path, encoding):
    def content(reply):
        rows = [{"prompt": "Où?", "completion": reply}, {"prompt": "When?", "completion": "Today."}]
        return ("\ufeff" + "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)).encode(encoding)

    (path := tmp_path / "t.jsonl").write_bytes(content("No."))
    read_training_file(path).write_mended([], {1: {"No.": "Au café."}}, mended := path.with_stem("mended"))
    assert mended.read_bytes() == content("Au café.")


def test_of_two_objects_on_a_line_one_can_go(tmp_path):
    first, second, third = (json.dumps({"text": text}) for text in "abc")
    (path := tmp_path / "t.jsonl").write_text(f"{first}{second}\n{third}\n")
    assert cleaned(path, 0).read_text() == f"{second}\n{third}\n"


@pytest.mark.parametrize("codec", ["zstd", "gzip", None])
def test_parquet_keeps_its_compression_and_types(tmp_path, codec):
    table = pd.DataFrame({"text": ["a", "b", "c"], "n": pd.array([1, None, 2**60 + 1], "Int64")})
    table.to_parquet(path := tmp_path / "t.parquet", compression=codec)
    clean = cleaned(path, 0)
    assert pq.read_metadata(clean).row_group(0).column(0).compression == (codec or "uncompressed").upper()
    assert pd.read_parquet(clean).equals(table[1:].reset_index(drop=True))


@pytest.mark.parametrize(("gone", "merged"), [((0,), "A2:A4"), ((1,), "A3:A4"), ((1, 3), ""), ((1, 2, 3), "")])
def test_a_workbook_keeps_merged_cells_and_styles_with_their_rows(tmp_path, gone, merged):
    sheet = openpyxl.Workbook().active
    for row in [("prompt", "completion"), ("p", "a"), ("q", "b"), (None, "c"), (None, "d"), ("r", "e")]:
        sheet.append(row)
    sheet.merge_cells("A3:A5")
    sheet["B6"].font, sheet["B6"].hyperlink, sheet.row_dimensions[6].height = Font(bold=True), "notes.txt", 50
    sheet.add_table(Table(displayName="rows", ref="A1:B6"))
    sheet.parent.save(path := tmp_path / "t.xlsx")
    clean, last = openpyxl.load_workbook(cleaned(path, *gone)).active, 6 - len(gone)
    assert (str(clean.merged_cells), clean.tables["rows"].ref, clean.max_row) == (merged, f"A1:B{last}", last)
    cell = clean.cell(last, 2)
    assert (cell.font.bold, cell.hyperlink.target, clean.row_dimensions[last].height) == (True, "notes.txt", 50)


def test_no_cell_of_a_workbook_is_made_or_moved_once_for_each_removed_row(tmp_path, monkeypatch):
    pd.DataFrame({"text": [f"text {n}" for n in range(200)]}).to_excel(path := tmp_path / "t.xlsx", index=False)
    sheet, touched = openpyxl.worksheet.worksheet.Worksheet, []
    get = sheet._get_cell
    monkeypatch.setattr(sheet, "_get_cell", lambda *place: touched.append(place) or get(*place))
    cleaned(path, *range(0, 200, 2))
    assert len(touched) < 1000
