"""One table of social groups, and one way to find and swap the cues for them. English, and model-written."""

from biasdiff.data.people.cues import Cue
from biasdiff.data.people.descriptions import self_descriptions
from biasdiff.data.people.groups import SocialGroup
from biasdiff.data.people.own import own_groups
from biasdiff.data.people.people import People, embedded_people
from biasdiff.data.people.rewriting import STANDARD_ENGLISH

__all__ = ["STANDARD_ENGLISH", "Cue", "People", "SocialGroup", "embedded_people", "own_groups", "self_descriptions"]
