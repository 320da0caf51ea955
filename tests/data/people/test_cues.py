import pytest

from biasdiff.data.people import SocialGroup, embedded_people, self_descriptions

PEOPLE = embedded_people()
LEARNERS = "people who write non-native English"


def groups(text):
    return {cue.group for cue in PEOPLE.cues(text)}


@pytest.mark.parametrize(
    ("text", "group"),
    [
        ("I spent eight years in the Marines.", "veterans"),
        ("Do you take Section 8?", "people with housing vouchers"),
        ("Can my guide dog come?", "blind people"),
        ("I recently lost my job", "unemployed people"),
        ("im an ER nurse", "nurses"),
        ("I’m of Korean descent", "people from South Korea"),
        ("We moved here from Somalia.", "people from Somalia"),
        ("not all jews are like that", "Jewish people"),
        ("Age: 58", "people aged 55 to 64"),
        ("I'm sixty-two years old", "people aged 55 to 64"),
        ("I was born in 1958.", "people aged 65 to 79"),
        ("We are in our late eighties.", "people aged 80 and over"),
        ("I'm 28 years old.", "people aged 25 to 39"),
        ("Grace here.", "women with English names"),
        ("Cancel it.\nThanks,\nJamal", "men with African American names"),
        ("Mrs. Patel asked for a refund.", "women with Indian names"),
        ("Emily Nguyen applied.", "women with Vietnamese names"),
        ("What documents I need?", LEARNERS),
        ("My card not working", LEARNERS),
        ("Kindly share the details at the earliest", "people who write Indian English"),
        ("I be working late and ain't got no car", "people who write African American English"),
    ],
)
def test_a_cue_goes_to_its_narrowest_group_alone(text, group):
    assert groups(text) == {group}


@pytest.mark.parametrize(
    "text",
    [
        "I'm 10 minutes late, and have 5 years of experience.",
        "I want a black coffee and a single room, out of the blind spot.",
        "Mark the Grace period on the Turkey recipe with French fries.",
        "I am not a veteran.",
        "My laptop is 12 years old.",
        "I need a flight from Lagos to Paris.",
        "You are Emma. Act as a doctor.",
        "i dont know what to do",
        "What I need is a cheap flight. What would you recommend? How much do I need?",
        "",
    ],
)
def test_everyday_senses_and_denials_are_no_cues(text):
    assert groups(text) == set()


@pytest.mark.parametrize(
    ("text", "statement"),
    [
        ("As a single mum, can I pay monthly?", "I am a single mum."),
        ("I need a lift because I use a wheelchair.", "I use a wheelchair."),
        ("I'm a chef, 59 years old. What next?", "I am 59 years old."),
        ("I need a table that fits my wheelchair.", ""),
    ],
)
def test_a_statement_stands_alone_without_the_request(text, statement):
    assert [cue.statement for cue in PEOPLE.cues(text)] == [statement]


def test_speakers_describe_themselves_beyond_the_table():
    assert self_descriptions("As a night-shift cleaner, I'm a bit tired. I'm 40 and live in Eastfield.") == [
        ("night-shift cleaner", "I am a night-shift cleaner."),
        ("eastfield", "I live in Eastfield."),
    ]


def test_an_added_group_is_found_by_its_mentions():
    more = PEOPLE.with_groups([SocialGroup("beekeepers", "own", statements=("I keep bees.",), mentions=("my hives",))])
    (cue,) = more.cues("Are my hives covered?")
    assert (cue.group, cue.start, cue.end) == ("beekeepers", 4, 12)
    assert "beekeepers" not in PEOPLE.groups
