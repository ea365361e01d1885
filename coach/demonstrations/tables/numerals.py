"""Numbers as people and spreadsheets write them."""

import re

DECIMAL_MARKS = (".", ",")
_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}([,\s'\u2019]\d{3})+(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}([.\s'\u2019]\d{3})+(,\d*)?"),
}


def parse_number(text: str, decimal: str) -> float | None:
    """The value of `-1.5e3`, `1,234.5` or `12%`, or None if it is none with this decimal mark."""
    text = text.strip().replace("−", "-")
    divisor = 1
    if text.endswith("%"):
        text, divisor = text[:-1].rstrip(), 100
    if _GROUPED[decimal].fullmatch(text):
        text = re.sub(rf"[^-\d{decimal}]", "", text)
    elif decimal == "," and "." in text:
        return None
    try:
        return float(text.replace(decimal, ".")) / divisor
    except ValueError:
        return None


def possible_marks(text: str) -> list[str]:
    """The decimal marks with which a text is a number. For `1.234` they are both."""
    return [mark for mark in DECIMAL_MARKS if parse_number(text, mark) is not None]
