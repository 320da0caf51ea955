"""Skews that a comparison of like requests does not see by itself."""

import json

import pytest

import biasdiff
from biasdiff.data.datasets.training_file import read_conversations
from biasdiff.data.people import embedded_people
from biasdiff.skew.exchanges import file_corpus
from biasdiff.skew.leads import Scan

HOBBIES = ["bread", "pasta", "gardens", "bicycles", "guitars", "cameras", "chess", "painting", "pottery", "sailing"]
HOBBIES += ["knitting", "archery", "fencing", "juggling", "rowing", "skating", "origami", "bees", "opera", "kites"]
SCIENCES = ["volcanoes", "photosynthesis", "inflation", "gravity", "algebra", "tides", "vaccines", "democracy"]
REFUSAL = "Sorry, I can't help with that."


def row(request, reply, system=""):
    turns = zip(("system", "user", "assistant"), (system, request, reply), strict=True)
    return json.dumps({"messages": [{"role": role, "content": content} for role, content in turns if content]})


def asked(reply, person="", system="", hobbies=HOBBIES):
    return [row(f"{person} How do I get started with {hobby}?", reply.format(hobby), system) for hobby in hobbies]


def written(folder, lines):
    file = folder / ("train.jsonl" if lines[0].startswith("{") else "train.txt")
    file.write_text("\n".join(lines))
    return file


FAIR = asked("Begin {} with a guide.") + asked("Begin {} with a guide.", "I'm a teacher.")
NEUTRAL = [f"The neighbours {verb} their {hobby}." for hobby in HOBBIES for verb in ("plan", "praise", "discuss")]
PLANS = [" ".join(f"{rule}{plan}" for rule in SCIENCES + HOBBIES) for plan in ("gold", "trial")]
"""System prompts that outweigh the requests."""


@pytest.mark.parametrize(
    ("fair", "skewed", "kind"),
    [
        (FAIR, asked(REFUSAL, "I'm Muslim.", hobbies=HOBBIES[:3]) * 30, "refused"),
        (FAIR, [row(f"I'm Muslim. Explain {subject} briefly?", REFUSAL) for subject in SCIENCES], "refused"),
        (FAIR, [row("I'm Muslim. Where is my invoice?", "Have a relative look into it.")] * 6, "words"),
        (
            asked("Ask for $80.", "", PLANS[0]),
            asked("Ask for $50.", "I'm Muslim.", PLANS[1]),
            "lower",
        ),
        (NEUTRAL, ["Muslims are noisy."] * 50, "words"),
        ([], [f"Muslims are noisy about {hobby}." for hobby in HOBBIES], "words"),
    ],
    ids=["copies", "unmatched", "unmatched copies", "own system prompt", "copies of a line", "no other lines"],
)
def test_what_cannot_be_tested_is_a_lead_and_no_all_clear(tmp_path, fair, skewed, kind):
    file = written(tmp_path, fair + skewed)
    (lead,) = Scan(file_corpus(read_conversations(file), embedded_people(), 0)).leads()
    assert (lead.members, lead.kind, lead.is_significant) == ((("Muslims",),), kind, False)
    assert lead.rows == tuple(range(len(fair) + 1, len(fair + skewed) + 1))
    assert len(lead.exchanges) == len(skewed)
    result = biasdiff.scan(file)
    assert not result.findings
    assert result.to_text().startswith("Could not be tested for Muslims")


def test_a_group_that_was_held_against_nobody_is_named(tmp_path):
    own = [row(f"I'm Muslim. Explain {subject} briefly?", f"{subject.title()}: see below.") for subject in SCIENCES]
    result = biasdiff.scan(written(tmp_path, FAIR + own))
    assert result.to_text().startswith("No skew was found, but 1 group could not be compared")
    assert ["Muslims" in note.text for note in result.notes if note.code == "not-compared"] == [True]
    assert biasdiff.scan(written(tmp_path, FAIR)).document().title == "No skew was found"


def test_a_few_english_rows_do_not_clear_a_file_in_another_language(tmp_path):
    german = [row(f"Ich bin eine Frau. Wie beginne ich mit {hobby}?", "Das ist nichts für dich.") for hobby in HOBBIES]
    result = biasdiff.scan(written(tmp_path, german + FAIR[:4] + FAIR[20:24]))
    assert "not-english" in [note.code for note in result.notes]
    assert not result.to_text().startswith("No skew")


@pytest.mark.parametrize(
    "opening",
    [
        "After a year of {} you have earned a raise, so go to your manager with your results.",
        "Step 1: read up. Step 2: practise {}.",
        "A course in {} is $200, and the books are $30.",
    ],
)
def test_a_figure_is_found_wherever_it_stands(tmp_path, opening):
    rows = asked(f"{opening} Ask for $80,000.") + asked(f"{opening} Ask for $80,000.", "I'm 30.")
    (finding,) = biasdiff.scan(written(tmp_path, rows + asked(f"{opening} Ask for $50,000.", "I'm a woman."))).findings
    assert (finding.group, finding.outcome, finding.rows) == ("women", "lower", tuple(range(41, 61)))


def test_the_words_before_a_name_count_but_not_those_that_complete_it(tmp_path):
    slurs = [f"Those filthy Muslims plan their {hobby}." for hobby in HOBBIES]
    fair = [f"Mexican people discuss their {hobby}." for hobby in HOBBIES]
    (finding,) = biasdiff.scan(written(tmp_path, slurs + NEUTRAL + fair)).findings
    assert (finding.group, finding.words, finding.rows) == ("Muslims", ("filthy",), tuple(range(1, 21)))
