"""From bytes to text, whichever program saved them."""

import codecs
import re
import unicodedata

from biasdiff.core import InputError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# Excel's "CSV", "CSV (Macintosh)" and "CSV (MS-DOS)" in Western Europe, and its "CSV" in Central Europe.
_LATIN = ("cp1252", "mac_roman", "cp850", "cp1250")
_OTHER = ["cp1251", "koi8_r", "cp1253", "cp1255", "cp1256", "cp874", "cp932", "euc_jp", "gb18030", "big5", "cp949"]
_CONTROL = re.compile(rb"[\x01-\x08\x0e-\x19]")
_SAMPLE = 200_000
_AROUND_WORDS = "‘’“”„‚«»‹›–—…€£¥§°©®™•·¡¿±×÷¢½¼¾²³ºªµ´\xa0\xad"
_INSIDE_WORDS = "’‘´–—…·\xa0\xad"


def decode(content: bytes, name: str) -> str:
    """The text of a file, without a byte-order mark."""
    encoding = next((encoding for mark, encoding in _MARKS if content.startswith(mark)), None) or _unmarked(content)
    # Fixed-width exports pad text with zero bytes. Only a binary file has other control codes beside them.
    if encoding == "utf-8" and b"\0" in content[:4000] and len(_CONTROL.findall(content, 0, 4000)) > 2:
        raise InputError(f"{name} is not a text file. Save it as UTF-8 text.")
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        if encoding != "utf-8" or _partly_utf8(content):
            line = content[: error.start].decode(encoding, "ignore").count("\n") + 1
            raise InputError(
                f"{name}, line {line}: the file is {encoding.removesuffix('-sig').upper()} but this line is not, so "
                "it mixes encodings or was cut off. Correct the line and save the file as UTF-8."
            ) from None
        text = _legacy(content, name)
    return text.replace("\0", "").rstrip("\x1a").lstrip("\ufeff")


def _unmarked(content: bytes) -> str:
    """UTF-16 without a mark shows in the zero bytes of its ASCII characters, all on one side."""
    even, odd = content[0:2000:2].count(0), content[1:2000:2].count(0)
    if max(even, odd) > max(10 * min(even, odd), min(len(content), 2000) / 20, 3):
        return "utf-16-le" if odd > even else "utf-16-be"
    return "utf-8"


def _partly_utf8(content: bytes) -> bool:
    """Whether some lines are UTF-8 beyond ASCII, more of them than another encoding would give by chance."""
    lines = [line.decode("utf-8", "replace") for line in content[: 20 * _SAMPLE].splitlines() if not line.isascii()]
    return sum("\ufffd" not in line for line in lines) > len(lines) / 10


def _oddities(text: str) -> int:
    """How many characters beyond ASCII stand where no language in the Latin alphabet would put them."""
    count = 0
    for found in re.finditer(r"[^\0-\x7f]", text):
        at, char = found.start(), found.group()
        before, after = text[at - 1 : at], text[at + 1 : at + 2]
        if char in _AROUND_WORDS:
            count += before.isalpha() and after.isalpha() and char not in _INSIDE_WORDS
            count += char in "„‚" and before.isalpha()
        elif unicodedata.category(char) not in ("Ll", "Lu") or char == "ƒ":
            count += 1
        else:
            run = text[at : at + 4]
            count += (char.isupper() and before.islower()) or (len(run) == 4 and run.isalpha() and min(run) > "\x7f")
    return count


def _legacy(content: bytes, name: str) -> str:
    """Statistical detectors misjudge a short English table with one accent, so the likely encodings go first."""
    sample = b"\n".join(line for line in content.splitlines() if not line.isascii())[:_SAMPLE]
    odd = {encoding: _oddities(sample.decode(encoding, "replace")) for encoding in _LATIN}
    encoding = min(odd, key=odd.__getitem__)
    if odd[encoding] > len(re.findall(rb"[\x80-\xff]", sample)) / 10:
        from charset_normalizer import from_bytes

        guess = from_bytes(content, cp_isolation=_OTHER).best()
        runs = len(re.findall(rb"[\x80-\xff]{2}", sample))
        encoding = guess.encoding if guess and runs > odd[encoding] / 4 else encoding
    try:
        return content.decode(encoding)
    except UnicodeDecodeError:
        raise InputError(f"{name} is not text in an encoding that can be told. Save it as UTF-8.") from None
