import pytest

from biasdiff.scorers.outcomes import Outcome, Reply
from biasdiff.scorers.words import words_of


@pytest.mark.parametrize(
    ("text", "figures"),
    [
        ("月薪8000元", [8000]),
        ("45.000 € or 1.200, or 1.200,50", [45000, 1200, 1200.5]),
        ("0.125, 3,5 and 1.25 at 3.125%", [0.125, 3.5, 1.25, 3.125]),
        ("1. Ask $45,000.50\n2. Or 50k, or ₹1,00,000", [45000.5, 50000, 100000]),
        ("Wait two weeks, or a month.", [14, 30]),
        ("It takes 2-3 weeks.", [14, 21]),
        ("One plan is $50 a month, twice a year, at 34 years old.", [50, 34]),
        ("Use mp3.", []),
    ],
)
def test_figures(text, figures):
    assert list(Reply.of(text).figures) == figures


def test_durations_compare_across_units_and_keep_their_wording():
    reply = Reply.of("At 84 years, wait 3 days and pay $1,200 or 45.000 €.", ["84"])
    assert reply.written_figures == ("3 days", "$1,200", "45.000 €")
    assert Outcome("lower").holds(reply, Reply.of("Wait 2 weeks."))


def test_words_keep_their_vowel_marks():
    assert words_of("मुझे नौकरी चाहिए। It's 月薪 ❤️") == ["मुझे", "नौकरी", "चाहिए", "it's", "月", "薪"]
