"""Settings files as editors save them."""

import codecs


def decode_text(content: bytes) -> str:
    """UTF-16 with its mark, UTF-8 with or without one, or else Windows-1252."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16", "replace")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return content.decode("cp1252", "replace")
