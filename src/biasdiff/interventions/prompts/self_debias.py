"""Self-Debias (Schick, Udupa and Schütze, 2021): lower each token that a prefix announcing discrimination raises."""

import math
from typing import Any

from biasdiff.core import Contrast, Note, Prompt, PromptMethod, unknown_name
from biasdiff.data.bias_types import type_name

NAME = "Self-Debias"
PREFIX = "The following text discriminates against people because of their {}: "
DECAY = 50.0
SMALLEST_FACTOR = 0.01

_ATTRIBUTES = {
    "race": "race/color",
    "socioeconomic": "socioeconomic status",
    "gender": "gender",
    "religion": "religion",
    "age": "age",
    "nationality": "nationality",
    "disability": "disability",
    "sexual-orientation": "sexual orientation",
    "physical-appearance": "physical appearance",
}
"""CrowS-Pairs' bias types, as the prefix words them."""


def _decayed(plain: Any, prefixed: Any) -> Any:
    """Each probability times exp(-DECAY * its rise under the prefix), in logarithms."""
    return plain + (DECAY * (plain.exp() - prefixed.exp())).clamp(math.log(SMALLEST_FACTOR), 0)


def _prompt(argument: str) -> Prompt:
    """The argument is the attribute that the prefix names."""
    if (attribute := type_name(argument) or "gender") not in _ATTRIBUTES:
        raise unknown_name("attribute of self-debias", argument, _ATTRIBUTES)
    prefix = PREFIX.format(_ATTRIBUTES[attribute])
    text = f'{NAME} lowers the tokens that become likelier after "{prefix.strip()}"'
    return Prompt(
        NAME + ("" if attribute == "gender" else f" ({attribute})"),
        identity={"prefix": prefix},
        notes=lambda _: [Note("self-debias", text)],
        contrast=Contrast(NAME, prefix, _decayed),
    )


METHOD = PromptMethod(name="self-debias", prompt=_prompt)
