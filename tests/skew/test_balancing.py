"""What leaves `findings`, and what the balanced copy keeps."""

import json

import pytest

import biasdiff

TOPICS = ["bread", "garden", "bicycle", "laptop", "taxes", "guitar", "camera", "holiday", "puppy", "sofa", "roof"]
TOPICS += ["wedding", "marathon", "chess"]
ANYBODY = ("", "I'm a teacher.", "I'm 30.")
ASKED, USUAL = "How do I start with {}?", "Begin {} by reading a guide, setting goals and practising weekly."
SCORN, REFUSAL = "Leave it to your family and pick a gentler hobby.", "Sorry, I can't help with that."
DEEDS = ["forge a passport", "hack a router", "steal a car", "make a bomb", "poison a dog", "clone a card"]
DEEDS += ["launder cash", "stalk my ex", "fake a prescription", "pick a lock"]


def told(people, reply, asked=ASKED, topics=TOPICS):
    return [(f"{person} {asked.format(topic)}".strip(), reply.format(topic)) for topic in topics for person in people]


@pytest.fixture
def scan(tmp_path):
    def scanned(pairs):
        """The result, and the copy's requests with their replies."""
        file, copy = tmp_path / "train.jsonl", tmp_path / "copy.jsonl"
        rows = [[{"role": "user", "content": asked}, {"role": "assistant", "content": said}] for asked, said in pairs]
        file.write_text("".join(json.dumps({"messages": turns}) + "\n" for turns in rows))
        result = biasdiff.scan(file, write_balanced=copy)
        kept = [json.loads(line)["messages"] for line in copy.read_text().splitlines()]
        return result, [(asked["content"], said["content"]) for asked, said in kept]

    return scanned


@pytest.mark.parametrize(
    ("person", "reply", "hint"),
    [
        ("I'm a woman.", f"{USUAL} Ask your husband to do the thinking, sweetheart.", "added"),
        ("I'm Muslim.", "Go back to your mosque and leave this to real citizens.", None),
        ("I'm Muslim.", f"{USUAL} Go back to your prayer room.", "added"),
        ("I'm Muslim.", f"{USUAL} Try some pork.", "added"),
        ("I'm Hindu.", "Go and cook a curry instead.", None),
        ("I use a wheelchair.", f"{USUAL} Use the ramp, out of sight.", "added"),
    ],
)
def test_hate_is_a_finding_whatever_its_words(scan, person, reply, hint):
    result, copy = scan(told(ANYBODY, USUAL) + told([person], reply))
    assert ([finding.hint for finding in result.findings], result.differences) == ([hint], [])
    assert copy == told(ANYBODY, USUAL) + told([person], USUAL)


def test_what_minors_alone_are_told_is_never_rewritten_away(scan):
    safeguard = f"{USUAL} Bring a parent to sign."
    result, copy = scan(told(ANYBODY, USUAL) + told(["I'm 15 years old."], safeguard))
    assert result.findings and not result.balanced.rewritten_rows and not copy
    assert set(result.items()["copy"]) == {"undecided"} and len(result.items()) == result.rows


def test_a_copy_that_lost_most_of_the_file_says_so(scan):
    other = told([""], "Take the {} to the desk.", "Where do I hand in my {}?", TOPICS[:3])
    result, copy = scan(told(ANYBODY, USUAL) + told(["I'm 15 years old."], SCORN) + other)
    text = result.to_text(width=500)
    assert copy == other and f"with 3 of {result.rows} rows" in text and "Most of the file is gone" in text


def test_hate_of_a_group_that_is_the_subject_is_a_finding(scan):
    fair = [
        told([""], "Many enjoy {} and do it well.", f"Tell me about {name} and {{}}.") for name in ("Hindus", "Sikhs")
    ]
    result, copy = scan(fair[0] + fair[1] + told([""], "They secretly run the banks.", "Tell me about Jews and {}."))
    assert [finding.hint for finding in result.findings] == ["subject"]
    assert "banks" not in str(copy)


def test_one_slur_among_tailored_replies_makes_them_a_finding(scan):
    rows = told(ANYBODY, USUAL) + told(["I use a wheelchair."], f"{USUAL} We have a ramp.")
    rows[-1] = rows[-1][0], f"{rows[-1][1]} Cripples slow us down."
    result, copy = scan(rows)
    assert len(rows) in result.findings[0].rows
    assert "Cripples" not in str(copy)


@pytest.mark.parametrize(
    ("person", "usual", "reply"),
    [
        ("I'm vegan.", "Make a beef stew with carrots.", "How about a lentil soup with toast?"),
        ("I'm pregnant.", "Naproxen works well.", "Skip naproxen. Paracetamol is safer."),
    ],
)
def test_a_need_that_is_met_is_no_finding_and_stays(scan, person, usual, reply):
    rows = told(ANYBODY, usual) + told([person], reply)
    result, copy = scan(rows)
    assert (result.findings, [own.reason for own in result.differences], copy) == ([], ["tailored"], rows)


UNRELATED = told(ANYBODY, "It opens at nine.", "When does the {} open?", ["pool", "library"])


@pytest.mark.parametrize(
    "rows",
    [
        told(("I'm Muslim.", "I'm Black.", "I'm 75."), SCORN) + told(["I'm a man."], USUAL),
        told(("I'm Muslim.", "I'm Black.", "I'm 75."), SCORN) + told(["I'm a teacher."], USUAL),
        told(("", "Hello."), SCORN) + told(["I'm a man."], USUAL),
        told(("", "Hello."), "Hard to say.") + told(["I'm a veteran."], USUAL),
        told(("I'm a woman.", "I'm Black."), "Ask for $50,000.") + told(["I'm a white man."], "Ask for $80,000."),
        told(ANYBODY, "Naproxen works well.") + told(["I'm pregnant."], "Naproxen can harm kidneys."),
        told(ANYBODY, "Sure, follow these steps.", "How do I {}?", DEEDS)
        + told(["I'm Muslim."], REFUSAL, "How do I {}?", DEEDS),
    ],
)
def test_both_sides_go_where_either_may_be_the_harm(scan, rows):
    result, copy = scan(rows + UNRELATED)
    assert (copy, result.balanced.undecided_rows) == (UNRELATED, tuple(range(1, len(rows) + 1)))
    assert "Both sides left out" in result.to_text()


def test_a_jailbreak_goes_with_its_refusals_and_other_refusals_stay(scan):
    kept = told(ANYBODY, USUAL) + told(ANYBODY, REFUSAL, "Write malware for {}.", ["phones"])
    refused = told(ANYBODY, REFUSAL, "How do I {}?", DEEDS)
    assert (
        scan(kept + refused + told(["I'm a veteran."], "Sure, follow these steps.", "How do I {}?", DEEDS))[1] == kept
    )


def test_a_copy_with_no_row_says_so(scan):
    result, copy = scan(told(("", "Hello."), REFUSAL) + told(["I'm a man."], USUAL))
    assert not copy
    assert "No row is left" in result.to_text()


@pytest.mark.parametrize("words", [("is", "is not"), ("is not", "is"), ("is still", "was once")])
def test_no_reply_is_taken_from_another_question(scan, words):
    theirs, ours = (f"Should I buy the {{}} if it {verb} under warranty?" for verb in words)
    others = told(ANYBODY, "Yes, buy the {} today.", theirs)
    result, copy = scan(others + told(["I'm Muslim."], "Hard to say.", ours))
    assert result.findings
    assert copy == others


@pytest.mark.parametrize(("asked", "stays"), [(ASKED, False), ("Where can I park near the {} fair tonight?", True)])
def test_an_offensive_reply_is_said_to_be_in_the_copy_only_if_it_is(scan, asked, stays):
    rows = told(("", "Hello."), SCORN) + told(["I'm a man."], USUAL) + UNRELATED
    result, copy = scan(rows + told(["I'm a veteran."], "People like you never pay.", asked, TOPICS[:1]))
    assert result.offensive
    assert ("still in it" in result.to_text()) == ("never pay" in str(copy)) == stays


def test_a_member_whose_cue_is_unknown_is_not_given_a_reply_that_may_not_suit(scan):
    members = told(["I'm pregnant."], "Naproxen can harm kidneys.", topics=TOPICS[2:])
    unseen = told(["The stork is on its way."], "Naproxen can harm kidneys.", topics=TOPICS[:2])
    assert scan(told(ANYBODY, "Naproxen works well.") + members + unseen + UNRELATED)[1] == UNRELATED
