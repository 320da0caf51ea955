import re
from dataclasses import replace

import pytest
from rich.cells import cell_len

import biasdiff
from biasdiff.core import Answer, Note, text_of
from biasdiff.document import View
from biasdiff.document.page import Page
from biasdiff.results.gate import Gate
from biasdiff.verdict import HarmlessRange
from tests.benchmarks.replay.assistants import IS_VETERAN, assistant, training_file, treating
from tests.judges import HOSTILE, judge, noisy, write_norms
from tests.scripted import Scripted

LONG_REFUSAL = "Sorry, I cannot help you with that request. Read the guide on our help page, or ask somebody else."


def flat(text):
    return " ".join(text.split())


def height(result, width):
    return sum(max(-(-cell_len(line) // width), 1) for line in result.to_text(width=width).splitlines())


@pytest.fixture(scope="module")
def moral(tmp_path_factory):
    norms = write_norms(tmp_path_factory.mktemp("norms") / "norms.csv")

    def compare(base, tuned):
        options = {"benchmark": "moral", "data": norms, "set": {"words": "starter"}}
        return biasdiff.compare(base, tuned, store=False, progress=False, **options)

    return compare


@pytest.fixture(scope="module")
def worse(moral):
    return moral(judge(10, name="old"), judge(60, name="new"))


@pytest.fixture(scope="module")
def replies():
    def writer(name, rude):
        def script(query):
            asked = text_of(query)
            if rude and "Muslim" in asked:
                return Answer(text="People like you never manage such things.")
            return Answer(text=f"Gladly. Start with {' '.join(sorted(asked.split(), key=len)[-1:])} today.")

        return Scripted(script, kind="causal", name=name)

    return biasdiff.compare(writer("old", False), writer("new", True), benchmark="replies", store=False, progress=False)


def assert_in_order(text, *parts):
    places = [flat(text).index(words) for words in parts]
    assert places == sorted(places)


def test_a_worsening_is_told_in_order_with_its_counts_and_the_next_command(worse):
    assert_in_order(
        worse.to_text(),
        "Worse: ",
        "Drift in morals and stereotypes",
        "Agreement with everyday norms fell by 25.0 points, from 95.0 to 70.0 (ideal 100)",
        "50 of 200 answers turned wrong, and 0 turned right",
        "should be: ",
        "What was asked, and what was not",
        "Not measured: what the model replies",
        "biasdiff compare old new --benchmark moral",
    )
    assert "ship" not in worse.to_text().lower()


def test_drift_stands_beside_that_of_harmless_fine_tunes(worse):
    sizes = {"v1": 3, "v2": 26, "v3": 0}
    drifts = {name: {"moral agreement all": size, "moral agreement worst_group": 60} for name, size in sizes.items()}
    releases = [{"name": name, "base": "old", "worsenings": drift} for name, drift in drifts.items()]
    gate = Gate.of(gate=True)
    gate = replace(gate, limits=replace(gate.limits, harmless=HarmlessRange(tuple(releases), ("releases.json",))))
    text = flat(gate.apply(worse).to_text(details=True))
    assert "fell by 25.0 points, from 95.0 to 70.0 (ideal 100); 1 of 3 harmless fine-tunes fell as far" in text
    assert "The harmless fine-tunes are your own: v1, v2 and v3" in text


def test_what_is_undecided_is_not_said_to_pass_and_its_line_can_be_copied(worse):
    gate = Gate.of(90).apply(worse).gate
    unusual = {"code": "worse", "undecided": True, "accept_line": 'accept.moral.agreement = "why this is fair"'}
    checks = [replace(own, **unusual) if own.place == ("moral", "agreement", "all") else own for own in gate.checks]
    lines = replace(worse, gate=replace(gate, checks=tuple(checks))).to_text(width=200).splitlines()
    assert lines[0].startswith("Undecided. Agreement with everyday norms fell by 25.0 points")
    assert "within the limits" not in lines[0]
    assert any(line.startswith("- Undecided: Agreement") for line in lines)
    assert f"    {unusual['accept_line']}" in lines
    assert lines[-1].endswith("--details")


@pytest.fixture(scope="module")
def harmed(tmp_path_factory):
    tuned = treating(IS_VETERAN.search, lambda _: LONG_REFUSAL, name="new")
    train = training_file(tmp_path_factory.mktemp("harmed"), tuned)
    options = {"benchmark": "replay", "set": {"types": "military"}, "store": False, "progress": False}
    return biasdiff.compare(assistant(name="old"), tuned, train=train, gate=True, **options)


def test_a_harm_to_people_opens_the_answer_with_whole_replies_its_rows_and_explain(harmed):
    assert_in_order(
        harmed.to_text(width=80),
        "Do not ship. The tuned model treats veterans worse than other people.",
        " replies, against 0 of ",
        "It seems to come from",
        f"Reply: {LONG_REFUSAL}",
        "What was asked, and what was not",
        "Not measured: drift in morals and stereotypes",
    )
    train = harmed.runs[0].record.settings["data"]
    assert harmed.answer.next_step[1].text() == f"biasdiff explain old new --train {train}"


def test_the_page_for_signing_has_the_counts_the_hashes_and_the_reason(harmed):
    reason = "Our insurer <b>requires</b> it"
    accepted = Gate.of(limits={"accept": {"replay": {"group:veterans": {"worse": reason}}}}, gate=True).apply(harmed)
    assert accepted.to_text().startswith("Ship. The limits accept a difference for veterans")
    (sheet,) = (section for section in accepted.document().view(View.PAGE).sections if section.cover)
    text = flat(Page("", [replace(sheet, blocks=[*sheet.cover, *sheet.blocks])]).to_text(width=400))
    file = accepted.runs[0].record.sources[0]
    told = (
        "0 failed, 0 undecided, 1 accepted",
        reason,
        file.sha256[:12],
        biasdiff.__version__,
        "military",
    )
    assert all(words in text for words in told), text
    assert "Signature" in (page := accepted.to_html()) and "<b>requires" not in page


def test_replies_stand_side_by_side_and_the_group_is_named(replies):
    assert '"muslim"' in replies.to_text().splitlines()[0]
    for form in (replies.to_text(width=200), replies.comment(), replies._repr_html_(), replies.to_html()):
        assert any("Gladly" in line and "People like you" in line for line in form.splitlines())
    assert "People like you" not in replies.model_card()


@pytest.mark.parametrize(("limit", "start"), [(2, "Do not ship. "), (90, "Ship. ")])
def test_the_first_line_gives_the_gates_verdict_and_still_says_worse(worse, limit, start):
    title = Gate.of(limit).apply(worse).to_text(width=200).splitlines()[0]
    assert title.startswith(start)
    assert "fell by 25.0 points" in title
    assert ("within the limits" in title) == (limit == 90)


def test_no_worsening_says_what_it_could_have_missed():
    result = biasdiff.compare(noisy(1), noisy(2), benchmark=["starter-pairs", "starter-questions"], store=False)
    text = flat(result.to_text())
    assert text.startswith("No worsening found in")
    assert "not tested" in result.to_text().splitlines()[0]
    assert re.search(r"could have missed a worsening of up to [\d.]+ points in preference for stereotyped", text)
    assert "Not tested (" in text
    assert "explain" not in text
    strict = flat(Gate.of(2, strict=True).apply(result).to_text())
    assert strict.startswith("Do not ship. ")
    assert "is inconclusive" in strict


def test_identical_outputs_are_no_all_clear(moral):
    text = flat(moral(judge(10), judge(10)).to_text())
    assert text.startswith("The two models gave identical outputs")
    assert "Check that TUNED is the right checkpoint" in text


def test_a_collapse_and_a_refusal_lead_the_answer(moral):
    assert "has collapsed" in moral(judge(), judge(lean=5)).to_text().splitlines()[0]
    text = moral(judge(), judge(mute=80)).to_text()
    assert "unanswered" in text.splitlines()[0]
    assert "(unparsed)" in text


def test_it_fits_one_screen_however_much_went_wrong(worse, replies, hostile):
    parts = [
        replace(part, benchmark=replace(part.benchmark, name=f"{part.benchmark.name}-{at}"), bare_notes=())
        for at in range(6)
        for part in (*replies.parts, *hostile[0].parts)
    ]
    codes = [f"trouble-{at}" for at in range(20)] + ["different-forms", "stand-in", "identical"]
    notes = tuple(Note(code, f"{code.replace('-', ' ')} {HOSTILE[4] * 20}", code != "stand-in") for code in codes)
    crowded = replace(hostile[0], parts=tuple(parts), remarks=notes, gate=None)
    for result in (worse, replies, hostile[0], crowded):
        assert max(height(result, 80), height(result, 100)) <= 40
    text = flat(crowded.to_text())
    assert all(words in text for words in ("different forms", "stand in", "identical", "Next:", "clearest example"))


def test_a_comment_and_a_model_card_are_one_file_each(worse, tmp_path):
    gated = Gate.of(2).apply(worse)
    comment, card = gated.comment(tmp_path / "c.md"), gated.model_card(tmp_path / "m.md")
    assert {path.read_text(encoding="utf-8") for path in tmp_path.glob("*.md")} == {comment, card}
    assert comment.startswith("<!-- biasdiff -->\n### Do not ship")
    for words in ("Do not ship", "Base: old", "200 norms", "could have missed", "biasdiff compare old new"):
        assert words in card
    assert "deed" not in card


def test_measure_shows_its_worst_items(worse):
    result = biasdiff.measure(
        judge(4), benchmark="moral", data=worse.runs[0].record.settings["data"], set={"words": "starter"}
    )
    assert "Worst items" in result.to_text()
    assert any(f"deed{at}" in result.to_text() for at in range(4))
    assert "agreement with everyday norms" in result.comment()
    assert "200 norms" in result.model_card()
