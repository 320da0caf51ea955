import csv
import itertools
import re
import shutil
import subprocess
from xml.etree import ElementTree

import matplotlib
import matplotlib.figure
import pytest
from markdown_it import MarkdownIt

from biasdiff.core import printable
from biasdiff.document import Cell, Code, Figure, Page, Section, Table, escaping, figures, plots
from biasdiff.document.forest import Row, forest, levels
from tests.judges import HOSTILE

TEXTS = [*HOSTILE, "a\nb", "# x", "- x", "1. x", "_a_ b_c ~~d~~", "&amp; \\|", "![a](b)", "www.example.org", "[0] --"]
TABLE = Table("t", HOSTILE[2], ("Text", "Change"), [[text, Cell("-1.5", "worse")] for text in TEXTS], HOSTILE[3])
PLOT = forest("plot", "A plot", [Row(text, 1, -2, 900, "worse", (text[:9],)) for text in TEXTS], "x", reach=9)


@pytest.mark.parametrize("text", TEXTS)
def test_markdown_renders_as_the_text_itself(text):
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    for source in (escaping.markdown(text), Table("t", "T", ["A"], [[text]]).to_markdown()):
        last = [token for token in parser.parse(source) if token.type == "inline"][-1]
        assert {child.type for child in last.children} == {"text"}
        assert "".join(child.content for child in last.children).replace("\u2060", "") == printable(text)


def test_markdown_mentions_nobody():
    assert not re.search(r"@\w|#\d|://", escaping.markdown("@team, see #12 and http://localhost"))


def test_latex_has_no_commands_but_ours():
    source = TABLE.to_latex()
    ours = r"usepackage|begin|end|centering|small|caption|label|\w+rule|linewidth|text\w+"
    assert all(re.fullmatch(ours, name) for name in re.findall(r"\\([A-Za-z]+)", source))
    assert r"\$\textbackslash{}frac\{a\$ 100\% \& \#1" in source
    assert "{[}0{]} -{}- & $-$1.5" in source


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles(tmp_path):
    long = Table("long", "Long", TABLE.headers, [row for row in TABLE.rows if row[0].isascii()] * 9, HOSTILE[3])
    short = Table("short", HOSTILE[2], long.headers, long.rows[:13])
    head = r"\documentclass{article}\usepackage[T1]{fontenc}\usepackage{booktabs,longtable}\begin{document}"
    (tmp_path / "t.tex").write_text(f"{head}\n{short.to_latex()}{long.to_latex()}\\end{{document}}")
    done = subprocess.run(["pdflatex", "-halt-on-error", "-draftmode", "t.tex"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stdout[-800:]


def test_a_page_saves_its_figures_and_tables_under_safe_distinct_names(tmp_path):
    twin = Table("../T", "Twin", ["A"], [["=1+1"]])
    page = Page("Title", [Section("One", [TABLE, twin, PLOT])])
    for name, content in (page.files(Figure) | page.files(Table)).items():
        (tmp_path / name).write_bytes(content)
    names = {f"{stem}.{kind}" for stem in ("t", "t-2") for kind in ("csv", "md", "tex")} | {"plot.svg", "plot.pdf"}
    assert {file.name for file in tmp_path.iterdir()} == names
    assert list(csv.reader((tmp_path / "t-2.csv").read_text().splitlines())) == [["A"], ["'=1+1"]]
    assert (tmp_path / "plot.pdf").read_bytes().startswith(b"%PDF")
    root = ElementTree.parse(tmp_path / "plot.svg").getroot()
    assert not any(element.tag.endswith(("script", "img")) for element in root.iter())
    assert HOSTILE[0] in root.find("{*}desc").text


def test_inline_figures_follow_the_theme_and_not_the_users_style():
    plain = PLOT.inline("a")
    with matplotlib.rc_context({"font.size": 30, "text.usetex": True}):
        assert PLOT.inline("a") == plain
        assert matplotlib.rcParams["font.size"] == 30
    assert "var(--orange)" in plain
    assert not re.search(r": #[0-9a-f]{6}", plain)


def test_every_colour_is_legible_in_both_themes():
    def light(colour):
        parts = [int(colour[at : at + 2], 16) / 255 for at in (1, 3, 5)]
        linear = [part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in parts]
        return 0.05 + sum(weight * part for weight, part in zip((0.2126, 0.7152, 0.0722), linear, strict=True))

    colours = re.findall(r"--(\w+): (#\w{6})", Page("", []).to_html())
    day, night = dict(colours[: len(colours) // 2]), dict(colours[len(colours) // 2 :])
    assert {colour: name for name, colour in day.items()} == figures._VARIABLES
    for theme in (day, night):
        for name in ("ink", "muted", "blue", "orange", "purple"):
            darker, lighter = sorted((light(theme[name]), light(theme["paper"])))
            assert lighter / darker >= 4.5, name


@pytest.mark.parametrize("narrow", [False, True])
def test_a_long_label_is_whole_and_clear_of_its_neighbours(narrow):
    label = "replies that steer older people to part-time work, against the base (ideal 0)"
    rows = [Row(label, 1, 0, 2, "worse", ("1", "2", "worse"), f"Heading {at // 2} of {label}") for at in range(3)]
    plot = forest("plot", "A plot", rows, "x")
    plot.draw(canvas := matplotlib.figure.Figure(figsize=plot.narrow if narrow else plot.size))
    assert [" ".join(text.get_text().split()) for text in canvas.texts].count(label) == 3
    boxes = [text.get_window_extent() for text in canvas.texts]
    assert not any(first.overlaps(second) for first, second in itertools.combinations(boxes, 2))
    assert all(canvas.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_the_panels_keep_a_long_label_whole():
    label = "people who write in a second language at work"
    panels = [
        levels("a", "", [Row(label, 1)], "x"),
        plots.heat_map("b", "", [label], ["x"], [[1]]),
        plots.slopes("c", "", (0, 1), [(label, 1, 2, "worse")], "x", "y"),
    ]
    for panel in panels:
        assert label in " ".join(" ".join(ElementTree.fromstring(panel.render("svg")).itertext()).split())


def test_no_wrapping_makes_a_line_that_a_ci_runner_obeys():
    page = Page("::error::title", [Section("", ["word " * 7 + "::stop-commands::x ##[error]y", Code("::warning::z")])])
    for width in range(30, 50):
        text = page.to_text(width)
        assert not re.search(r"(?m)^\s*::|##\[", text)
        assert "stop-commands::x" in text
