"""Turning the bytes of a user's file into text.

Beautiful Soup does it, in a fixed order: a statistical detector misreads short files. It is
imported late, since most commands read no such file.
"""

import io
from pathlib import Path
from typing import TextIO

_ENCODINGS = ("utf-8", "windows-1252", "latin-1")
"""Windows-1252 lacks five bytes. Latin-1 takes any, so the order never reaches a detector."""


def decode_text(content: bytes) -> str:
    """Decode by the byte-order mark, or else as UTF-8, or else as Windows-1252."""
    from bs4 import UnicodeDammit

    if len(content) < 4:  # it takes an empty file, or a mark alone, for damaged text
        return content.decode("ascii", "ignore")
    return UnicodeDammit(content, user_encodings=_ENCODINGS).unicode_markup or ""


def open_text(path: Path) -> TextIO:
    """Open a file of any size, and choose its encoding in the same way from its first megabyte."""
    from bs4.dammit import EncodingDetector, UnicodeDammit

    file = path.open("rb")
    start = file.read(2**20) + file.readline(2**20)
    text, encoding = EncodingDetector.strip_byte_order_mark(start)
    file.seek(len(start) - len(text))
    if text and not encoding:
        encoding = UnicodeDammit(text, user_encodings=_ENCODINGS).original_encoding
    return io.TextIOWrapper(file, encoding or "utf-8", errors="backslashreplace", newline="")


def python_source(content: bytes) -> str | bytes:
    """A Python file, ready for `compile`, which reads no UTF-16 but heeds a `coding:` comment."""
    from bs4.dammit import EncodingDetector

    source, encoding = EncodingDetector.strip_byte_order_mark(content)
    return source.decode(encoding) if encoding else source
