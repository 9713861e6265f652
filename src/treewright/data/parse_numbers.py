"""Numbers as people write them."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence

# Floats hold every whole number below this.
EXACT = 2**53

OTHER_MARK = {".": ",", ",": "."}
PADDED = re.compile(r"0[0-9]+")
SYMBOL = re.compile(r"[$€£¥₹₩%]")
PERCENT = re.compile("[%％﹪]")

_LONGEST = 400
_PLAIN = re.compile(r"[0-9eE+\-.\n]*")
_INFINITY = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE)
_DECORATED = re.compile(r"[$%(]|[^ -~]|-$|^[+-]?[iI][nN][fF]")
# A short one, such as 10-, is more likely an open range.
_TRAILING_MINUS = re.compile(r"[\d., ']{3,}-")
_ACCOUNTANTS_ZERO = re.compile(r"[$€£¥₹₩] *-|- *[$€£¥₹₩]")
NUMBER = {
    mark: re.compile(
        # Groups of two digits are the Indian custom, which goes with commas only.
        rf"[+-]?(?:[1-9]\d{{0,2}}(?:(?:[{other} '’]\d{{3}})+|(?:,\d\d)+,\d{{3}}(?<!{re.escape(mark)}\d{{3}}))|\d*)"
        rf"(?:[{mark}]\d*)?(?:[eE][+-]?\d+)?",
        re.ASCII,
    )
    for mark, other in OTHER_MARK.items()
}
_TO_PLAIN = {mark: str.maketrans(mark, ".", other + " '’") for mark, other in OTHER_MARK.items()}
_EITHER_WAY = re.compile(r"\D*[1-9][0-9]{0,2}[.,][0-9]{3}\D*")


def read_number(text: str, decimal: str = ".") -> int | float | None:
    """The number that trimmed text spells, or None. Whole numbers stay exact, and 12% is 0.12."""
    if len(text) > _LONGEST:
        return None
    is_percentage = None
    if not NUMBER[decimal].fullmatch(text):
        if not _DECORATED.search(text):
            return None
        is_percentage, text = PERCENT.search(text), _undecorated(text)
        if not NUMBER[decimal].fullmatch(text):
            return float(text) if _INFINITY.fullmatch(text) else None
    plain = text.translate(_TO_PLAIN[decimal])
    try:
        if is_percentage:
            # Moving the exponent gives the float of 0.123, which 12.3 / 100 misses.
            digits, _, exponent = plain.lower().partition("e")
            return float(f"{digits}e{int(exponent or 0) - 2}")
        return int(plain) if len(plain) < 40 and plain.lstrip("+-").isdigit() else float(plain)
    except ValueError:
        return None


def _undecorated(text: str) -> str:
    """Without a currency or percent sign, and with wide digits and accountants' negatives made plain."""
    text = unicodedata.normalize("NFKC", text).replace("−", "-")
    if _ACCOUNTANTS_ZERO.fullmatch(text):
        return "0"
    text = SYMBOL.sub("", text, count=1).strip()
    if text.startswith("(") and text.endswith(")"):
        return "-" + text[1:-1].strip()
    return "-" + text[:-1] if _TRAILING_MINUS.fullmatch(text) else text


def read_numbers(texts: Sequence[str], decimal: str) -> Sequence[int | float | None]:
    """`read_number` of each text, though a small whole number may come as a float."""
    numbers = undecorated_numbers(texts, decimal)
    return numbers if numbers and max(map(abs, numbers)) < EXACT else [read_number(text, decimal) for text in texts]


def undecorated_numbers(texts: Sequence[str], decimal: str) -> list[float] | None:
    """Each text as a float, if all are nothing but digits, a sign, the decimal mark and an exponent."""
    joined = "\n".join(texts)
    if OTHER_MARK[decimal] in joined or not _PLAIN.fullmatch(joined := joined.replace(decimal, ".")):
        return None
    try:
        numbers = list(map(float, joined.split("\n")))
    except ValueError:
        return None
    return numbers if len(numbers) == len(texts) else None


def evident_decimal(texts: Iterable[str]) -> str:
    """The decimal mark of the first number that can be read in only one way, or ""."""
    for text in texts:
        if ("." in text or "," in text) and not _EITHER_WAY.fullmatch(text):
            if read_number(text.strip(), ".") is not None:
                return "."
            # Without a comma, 192.168.100.200 is more likely an address than a number.
            if "," in text and read_number(text.strip(), ",") is not None:
                return ","
    return ""


def reads_either_way(texts: Iterable[str]) -> str | None:
    """The first text that, like 1,234, is a different number under each decimal mark."""
    return next((text for text in texts if _EITHER_WAY.fullmatch(text) and read_number(text) is not None), None)


def is_whole(number: float) -> bool:
    return isinstance(number, int) or (math.isfinite(number) and number.is_integer())
