"""Users' names as text that any file can hold."""

import re

_UNDECODED_BYTES = re.compile("[\udc80-\udcff]+")  # how Python holds the bytes of a name that it could not decode


def as_unicode(text: str) -> str:
    r"""Bytes that are not UTF-8, and halves of surrogate pairs, are spelled out as in \xe9. So names stay distinct."""
    if text.isascii():
        return text

    def decoded(undecoded: re.Match[str]) -> str:
        return undecoded[0].encode(errors="surrogateescape").decode(errors="backslashreplace")

    return _UNDECODED_BYTES.sub(decoded, text).encode(errors="backslashreplace").decode()
