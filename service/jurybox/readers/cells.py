"""What the text of one cell says: that there is no value, a spelling, or a number.

This holds the one grammar of numbers as people write them: 1,234.5 and 1.234,5 and (€12) and 40%.
"""

import re
import unicodedata
from decimal import Decimal
from typing import Any, Literal

type Mark = Literal[".", ","]
MARKS: tuple[Mark, Mark] = (".", ",")  # the decimal marks, in the order of `number_readings`

# In a column of numbers or dates these mean "no value". Among text they are levels like any other.
MISSING_MARKS = frozenset(
    {"na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", "missing"}
    | {"-nan", "+nan", "", "?", "-", "--", "–", "—", "."}
)
PADDING = " \t\r\n\u00a0\u202f\u2009\u3000\u200b\ufeff"
_NARROW = {code + 0xFEE0: code for code in range(0x21, 0x7F)}  # Ａ and １ to A and 1

_SPACERS = " '’\u00a0\u202f\u2009"
_CURRENCY = "(?:R|US)?[$¢-¥֏؋৲৳૱௹฿៛₠-⃀﷼﹩￠￡￥￦]|USD|EUR|GBP|CHF"
_NUMBER = re.compile(
    rf"(\()?([-+−–])?(?:({_CURRENCY})\s*+([-+])?)?"
    rf"([0-9.,]++(?:[{_SPACERS}][0-9.,]++)*+)([eE][-+]?[0-9]{{1,9}})?"
    rf"(?:\s*+({_CURRENCY}|%))?(?(1)\)|(-)?)"
)
_POINT_DECIMAL = re.compile(r"-?(?:0\.[0-9]+|[0-9]+\.(?:[0-9]{1,2}|[0-9]{4,}))")


def _digits(decimal: str, thousands: str) -> tuple[re.Pattern[str], dict[int, Any]]:
    """How digits are written with these marks, and the table that makes them Python's."""
    groups = rf"(?:[{thousands}][0-9]{{2,3}})*[{thousands}]|(?:[{_SPACERS}][0-9]{{3}})*[{_SPACERS}]"
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{groups})[0-9]{{3}})"
    pattern = re.compile(rf"{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+")
    return pattern, str.maketrans(decimal, ".", thousands + _SPACERS)


_WITH_POINT, _FROM_POINT = _digits(".", ",")
_WITH_COMMA, _FROM_COMMA = _digits(",", ".")


def number_readings(text: str) -> tuple[str | None, str | None]:
    """The number as `float` takes it, if the decimal mark is a point and if it is a comma.

    A reading is None where the text is no number with that mark. So 12 has two equal readings,
    2,5 has one, and 1.234 has two that differ.
    """
    if _POINT_DECIMAL.fullmatch(text):  # Most text is like this, and needs none of the rest.
        return text, None
    text = text.strip(PADDING)
    if not (found := _NUMBER.fullmatch(text if text.isascii() else text.translate(_NARROW))):
        return None, None
    bracket, first_sign, before, second_sign, digits, exponent, after, last_sign = found.groups("")
    signs = bracket + first_sign + second_sign + last_sign
    if len(signs) > 1 or (before and after) or (after == "%" and exponent):
        return None, None
    sign = "" if signs in "+" else "-"
    if after == "%":
        exponent = "e-2"  # This keeps 12.3% equal to 0.123, which a division would not.
    return (
        sign + digits.translate(_FROM_POINT) + exponent if _WITH_POINT.fullmatch(digits) else None,
        sign + digits.translate(_FROM_COMMA) + exponent if _WITH_COMMA.fullmatch(digits) else None,
    )


def is_number(text: str) -> bool:
    """Whether the text is a number with either decimal mark."""
    return any(number_readings(text))


def bare_number(text: str) -> Decimal | None:
    """The value of a level or label like 2, 2.0, 2,0 or 2e0; None for 007, 1,000, $2 or a word."""
    with_point, with_comma = number_readings(text)
    reading = with_point or with_comma
    if reading != text.removeprefix("+").replace(",", "."):
        return None
    is_code = re.match(r"-?(0[0-9]|\.)", reading) or reading.endswith(".")
    return None if is_code else Decimal(reading)


def is_missing(text: str) -> bool:
    """Whether the text stands for no value, in a column of numbers or dates."""
    return folded(text) in MISSING_MARKS


def spelling(cell: Any) -> str:
    """A cell as trimmed, normalised text; empty when it is missing. The number 2.0 is spelt 2."""
    if isinstance(cell, str):
        return unicodedata.normalize("NFC", cell.strip(PADDING))
    if cell is None or cell != cell:
        return ""
    if isinstance(cell, bool):
        return "true" if cell else "false"
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def folded(cell: Any) -> str:
    """The spelling without letter case or width, or doubled spaces."""
    return " ".join(spelling(cell).translate(_NARROW).casefold().split())
