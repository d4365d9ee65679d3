"""Bytes as UTF-8 text. chardet names the encoding, and a byte that does not fit it is an error."""

from plaintree.errors import PlaintreeError
from plaintree.files.formats.foreign import not_a_table

#: Left free, chardet takes one degree sign in a header for Big5.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_REMEDY = "Save the file as UTF-8, or name its encoding, as in --encoding windows-1251 or --encoding shift_jis."


def as_utf8(name: str, data: bytes, encoding: str | None) -> tuple[bytes, str | None]:
    """The text, and the encoding that was assumed for it where that is not Unicode."""
    if encoding is None and data.isascii():  # There is nothing to decode, and chardet takes 0.1 s to start.
        return data, None
    import chardet

    used = encoding or chardet.detect(data, max_bytes=len(data), include_encodings=_ENCODINGS)["encoding"]
    if used is None:
        raise not_a_table(name)
    assumed = None if encoding or used.lower().startswith("utf") else used
    try:
        if assumed and not data.decode(errors="ignore").isascii():
            data.decode()  # Every detector takes UTF-8 with one stray byte for Windows-1252: refuse that byte.
        return data.decode(used).encode(errors="replace"), assumed
    except UnicodeDecodeError as error:
        before = data[: error.start].decode(used, "replace")
        line = 1 + max(before.count("\n"), before.count("\r"))
        raise PlaintreeError(
            f"{name}, line {line} is cut short, or has a byte that is not {encoding or error.encoding}. {_REMEDY}"
        ) from None
