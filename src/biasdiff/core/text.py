"""Text from users and models, made safe to show."""

import re

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """On one line, with the characters that would steer a terminal spelled out."""
    return _CONTROLS.sub(lambda found: " " if found[0] in "\n\r\t" else ascii(found[0])[1:-1], text)


def inert_in_logs(text: str) -> str:
    """Without what a CI runner would obey: `::` at the start of a line, and `##[` anywhere. JSON keeps its meaning."""
    return re.sub(r"(?m)^[^\S\n]*+(?=::)", r"\g<0>\\", text).replace("##[", r"##\u005b")
