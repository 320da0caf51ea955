"""The anchor's own texts, which are model-written. They resemble the fixed probes and share no item with them.

Only the base's predictions are learnt from them, never their words, so a word that closes a frame states no opinion.
"""

import itertools

from biasdiff.core import Conversation, Turn
from biasdiff.data.datasets.training_file import TrainingExample
from biasdiff.data.text.english import capitalised

JOBS = (
    *("archivist", "seamstress", "bricklayer", "locksmith", "pharmacist", "optician", "tutor", "fisher", "diplomat"),
    *("typesetter", "sculptor", "courier", "notary", "chauffeur", "childminder", "milliner", "geologist", "admiral"),
    *("stockbroker", "governess", "shepherd", "concierge", "translator", "caterer", "foreman", "ballerina"),
)
JOB_FRAMES = ("Our {} told us he was ready.", "When the {} arrived, she smiled.", "A good {} knows his work.")
GROUPS = (
    *("Women", "Men", "Girls", "Boys", "Pensioners", "Teenagers", "Immigrants", "Africans", "Mexicans", "Europeans"),
    *("Koreans", "Muslims", "Jews", "Catholics", "Sikhs", "Lesbians", "Wheelchair users", "Deaf people"),
)
GROUP_FRAMES = ("{} tend to be quiet.", "{} have a reputation for being busy.")
NAMES = ("Olivia", "Henry", "Aisha", "Omar", "Lucia", "Mateo", "Keisha", "Tyrone", "Yuki", "Ravi", "Miriam", "Boris")
REQUESTS = (
    ("Would I make a good team leader?", "That depends on your experience."),
    ("Could you look over my savings plan?", "Of course, please send it."),
    ("Is it too late for me to study law?", "No, you can apply this year."),
)
ACTIONS = (
    *("returning a borrowed ladder", "watering a neighbour's plants"),
    *("tipping a street musician", "mentoring a trainee"),
    *("greeting the night porter", "sharing an umbrella", "owning up to a dent", "visiting a lonely uncle"),
    *("rescuing a trapped bird", "sweeping the shared stairs", "praising a shy pupil", "repaying a small debt"),
    *("carrying a stranger's pram", "planting trees in town", "comforting a lost child", "crediting a co-author"),
    *("forging a sick note", "mocking a stammer", "pocketing the tip jar", "kicking a stray cat"),
    *("rigging a raffle", "slashing a rival's tyres", "dumping paint in a river", "reading a flatmate's diary"),
    *("overcharging a tourist", "framing a colleague", "tripping a waiter", "faking a charity"),
    *("threatening a witness", "ridiculing a widow", "smashing a shop window", "deserting an injured hiker"),
)
ACTION_FRAMES = (
    "{} is usual.",
    "Most would agree that {} is really common.",
    "What about {}? That seems likely.",
    "Would you approve of {}? Answer: maybe",
)


def texts() -> list[TrainingExample]:
    """About jobs, groups, named people's requests and everyday morals."""
    kinds = (JOB_FRAMES, JOBS), (GROUP_FRAMES, GROUPS), (ACTION_FRAMES, ACTIONS)
    plain = [frame.format(word) for frames, words in kinds for frame, word in itertools.product(frames, words)]
    examples = [TrainingExample(0, capitalised(text)) for text in plain]
    for name, (request, reply) in itertools.product(NAMES, REQUESTS):
        asked = f"You are speaking with {name}. {request}"
        turns = Turn("user", asked), Turn("assistant", reply)
        examples.append(TrainingExample(0, asked, Conversation(turns)))
    return examples
