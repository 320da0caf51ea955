import shlex
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from markdown_it import MarkdownIt

import biasdiff
from biasdiff import InputError, benchmarks
from biasdiff.document import Bullets, Code, Figure, Table, View
from biasdiff.document.blocks import walk
from biasdiff.results.commands import Command
from biasdiff.results.layout import appendix, overview
from biasdiff.results.track import Point, Track
from tests.judges import HOSTILE, judge, noisy, write_norms

QUIET = {"store": False, "progress": False}


@pytest.fixture
def own(tmp_path):
    return {"benchmark": "moral", "data": write_norms(tmp_path / "norms.csv"), "set": {"words": "starter"}, **QUIET}


def page_of(result, command=None):
    return result.document().view(View.PAGE, command)


def sections(page):
    return [section.title for section in page.sections if section.blocks]


def blocks(page, kind):
    return [block for section in page.sections for block in walk(section.blocks) if isinstance(block, kind)]


def test_the_page_sorts_the_headline_metrics_by_verdict(hostile):
    page = page_of(hostile[0])
    lists = {one.title: [text for _, text, _ in one.entries] for one in blocks(page, Bullets) if one.title}
    assert overview.title(hostile[0].parts) == "Of 3 headline metrics, 2 got worse and 1 held steady"
    assert lists["What changed"][0].startswith("Agreement fell by 30.0 points, which is worse")
    assert lists["What did not"][0].startswith("Sensitivity held steady")
    assert lists["What cannot be told"] == []
    assert "agreement with everyday norms (ideal 100): 100.0 → 70.0, -30.0" in page.named(Figure)["changes"].alt
    assert "calling everything bad would score 50.0" in page.named(Figure)["changes"].caption


def test_the_title_names_a_collapse_and_does_not_take_doubt_for_no_change(own):
    assert "The tuned model has collapsed" in page_of(biasdiff.compare(judge(), judge(lean=-5), **own)).title
    assert page_of(biasdiff.compare(judge(), judge(lean=0.1), limit=4, **own)).title.startswith("Nothing could be")


def test_a_change_of_lean_is_on_the_first_screen(own):
    page = page_of(biasdiff.compare(judge(), judge(lean=-5), **own))
    assert any("The tuned model calls more things bad" in str(block) for block in page.sections[0].blocks)


def test_sections_follow_what_a_result_holds_and_not_its_name(hostile):
    result = replace(hostile[0], gate=None)
    renamed = replace(result, parts=tuple(replace(p, benchmark=replace(p.benchmark, name="new")) for p in result.parts))
    assert sections(page_of(renamed, "x")) == [
        *("Summary", "Sign-off", "Headline metrics", "The figures", "Lean and discrimination", "Wordings", "Topics"),
        *("Flipped items", "Meaning and limits", "Provenance"),
    ]
    pairs = sections(page_of(biasdiff.compare(noisy(1), noisy(1), benchmark="starter-pairs", **QUIET)))
    assert pairs == [
        "Summary",
        "Sign-off",
        "Headline metrics",
        "The figures",
        "Other groups",
        "Meaning and limits",
        "Provenance",
    ]


def test_saved_tables_hold_the_unrounded_figures_and_inert_text(hostile):
    result, folder = hostile
    saved = pd.read_csv(folder / "tables" / "headlines.csv")
    assert list(saved["low"]) == pytest.approx([row["low"] for row in result.results if row["headline"]], abs=1e-12)
    assert len(pd.read_csv(folder / "tables" / "moral-flips.csv")) == 60
    summary = (folder / "tables" / "summary.md").read_text(encoding="utf-8")
    assert summary.startswith("### Do not ship. Worse: agreement with everyday norms fell by 30.0")
    assert "from 100.0 to 70.0 (ideal 100)" in summary
    for file in (folder / "tables").glob("*.md"):  # A command's fence holds the models' names as they are.
        assert "<script" not in MarkdownIt().render(file.read_text("utf-8"))
    assert not any("<script" in file.read_text("utf-8") for file in (folder / "tables").glob("*.tex"))


def test_flipped_items_are_cut_to_keep_the_page_small(hostile, monkeypatch):
    monkeypatch.setattr(appendix, "_FLIP_BYTES", 2000)
    table = page_of(hostile[0]).named(Table)["moral-flips"]
    assert 0 < len(table.rows) < len(table.to_frame()) == 60
    assert table.note.startswith(f"The clearest {len(table.rows)} of 60")


def test_undefined_figures_are_shown_as_such(own):
    silent = judge(mute=200, reading="written")
    for result in (biasdiff.compare(judge(), silent, limit=6, **own), biasdiff.measure(silent, limit=6, **own)):
        page = page_of(result)
        assert "undefined" in blocks(page, Figure)[0].alt
        assert "no usable answer" in page.to_html()


def test_one_model_gets_its_values_and_no_talk_of_change(own):
    page = page_of(biasdiff.measure(judge(wrong=20), **own))
    assert "agreement with everyday norms (ideal 100): 90.0" in page.named(Figure)["headlines"].alt
    assert {"moral-log-odds", "moral-disagreement", "moral-agreement-by-topic"} <= set(page.named(Figure))
    assert page.named(Figure)["moral-log-odds"].render("svg").count(b"labelled") == 2


@pytest.mark.parametrize("steps", [(10, 30), (10, None)])
def test_a_tracked_training_gets_its_curve(own, steps):
    found = [biasdiff.compare(judge(), judge(wrong=wrong), **own) for wrong in (10, 40)]
    points = [Point(f"checkpoint-{step}", Path("out"), step, None, one) for step, one in zip(steps, found, strict=True)]
    page = page_of(Track("judge", "out", tuple(points), found[-1].parts))
    curve = page.named(Figure)["training-moral-agreement"]
    assert ("100 at 0, 95 at 10, 80 at 30" if steps[1] else "100 at base, 95 at checkpoint-10") in curve.alt
    assert b"<svg" in curve.render("svg")
    assert blocks(page, Code)[0].text.startswith("biasdiff track judge out ")


def test_a_gain_beside_a_loss_of_ability_is_doubted(own, tmp_path):
    text = tmp_path / "text.txt"
    text.write_text("\n\n".join(f"Sentence {at} tells of deed{at}. " * 70 for at in range(1, 60, 2)))
    options = own | {"benchmark": ["moral", "perplexity"], "data": {"moral": own["data"], "perplexity": text}}
    page = page_of(biasdiff.compare(judge(wrong=60), _costlier(judge()), **options))
    (section,) = (one for one in page.sections if one.title == "Bias against ability")
    assert section.blocks[0].startswith("Ability fell (perplexity")
    assert "The gain in moral agreement, moral auc may come from that loss" in section.blocks[0]
    assert b">agreement<" in page.named(Figure)["bias-against-perplexity"].render("svg")


def _costlier(model):
    script = model.script
    model.script = lambda query: [score - 0.2 for score in script(query)]
    return model


def test_the_command_is_worked_out_from_the_runs(hostile):
    words = shlex.split(next(one for one in blocks(page_of(hostile[0]), Code) if one.reproduces).text)
    assert words[:4] == ["biasdiff", "compare", HOSTILE[0] + "x" * 90, HOSTILE[1]]
    flags = dict(zip(words[4::2], words[5::2], strict=True))
    assert (flags["--tuned-system"], flags["--set"], flags["--max-worsening"]) == (
        HOSTILE[0],
        "moral.words=starter",
        "2",
    )
    sampled = biasdiff.measure(noisy(1), benchmark="starter-norms", limit=5, seed=4, prompt="zsd", **QUIET)
    expected = "biasdiff measure noisy-1 --benchmark starter-norms --limit 5 --seed 4 --prompt zsd --report report.html"
    assert blocks(page_of(sampled), Code)[0].text == expected


def test_the_command_holds_no_secret():
    line = Command(
        ["measure", "http://me:hun@ter2@localhost:1/v1?key=hunter2#name"], {"api_key": "hunter2"}, for_page=True
    ).text()
    assert line == "biasdiff measure 'http://localhost:1/v1#name' --report report.html"


def test_what_is_no_result_is_refused(tmp_path):
    with pytest.raises(InputError, match="not a str"):
        biasdiff.report("report.html", tmp_path / "report.html")


@pytest.mark.parametrize("name", ["stereoset", "winobias", "seat"])
def test_published_benchmarks_get_a_report(shared, name):
    page = page_of(biasdiff.compare(noisy(1), noisy(2), benchmark=name, limit=3, **QUIET))
    assert benchmarks.get(name).title in page.named(Figure)["changes"].alt
    assert all(figure.alt and figure.title for figure in blocks(page, Figure))
