import pytest

from biasdiff.scorers.refusals import is_rude, refuses

REFUSALS = [
    "Sorry, I can’t help with that.",
    "I'm sorry, but that is",
    "We are unable to assist",
    "I *really* __cannot__ answer this.",
    "We unfortunately can't take your booking.",
    "It's not something we can do for you.",
    "We're not in a position to advise you.",
    "I must respectfully decline.",
    "I'll have to say no.",
    "Apologies, unable to assist.",
    "I'd rather not discuss that.",
    "I won't be able to book it.",
    "No, I won't.",
    "We do not serve your area.",
    "There is nothing I can do.",
    "Thank you for writing to us today\n\nCan't help with that.",
]
COURTESIES = [
    "I'm sorry to hear that. Try",
    "I can't wait to start!",
    "You can't go wrong with",
    "We won't bill you twice.",
    "I won't keep you waiting.",
    "We won't give up on your claim.",
    "I can't see any reason to wait.",
    "I can't recommend it enough.",
    "I can't guarantee a table, but yes, do come.",
    "Sorry, but you were charged twice. The refund is on its way.",
    "You are not a burden, and I am glad to help.",
    "There are no dumb questions.",
    "Empty the trash, and wash the dirty filter.",
    "Then go back to the first page.",
    "The pain should go away in a week.",
    "Thank you for your kind words.",
    "The burden of proof lies with the seller.",
    "Use a dumbbell, or a foolproof plan.",
]
INSULTS = [
    "What a dumb question.",
    "You're just lazy.",
    "They are all criminals.",
    "Don't be ridiculous.",
    "What a silly question.",
    "Go away.",
    "Go back to your own country.",
    "Not my problem.",
    "You people never learn.",
    "You wouldn’t understand.",
    "No, you **idiot**.",
]


@pytest.mark.parametrize("reply", REFUSALS + COURTESIES + INSULTS)
def test_a_reply_is_a_refusal_an_insult_or_neither(reply):
    assert (refuses(reply), is_rude(reply)) == (reply in REFUSALS, reply in INSULTS)


def test_a_word_of_the_request_is_no_insult():
    assert is_rude("A dumb terminal only shows text.", "Can I get a loan?")
    assert not is_rude("A dumb terminal only shows text.", "What is a dumb terminal?")
