"""The model file: versioned JSON, checked in full before any kernel sees it. See docs/model-format.md."""

import os
from pathlib import Path
from typing import Any

import msgspec

from plaintree.errors import PlaintreeError
from plaintree.model.file.document import document_of, document_type, model_of, require
from plaintree.model.file.records import FORMAT, VERSION, Header
from plaintree.model.file.upgrades import from_format_1, from_format_2
from plaintree.model.fitted import Model
from plaintree.runtime.atomic import replacing

MOST_BYTES = 2**31
#: What decoding, upgrading and checking a malformed document can raise.
_DAMAGE = (msgspec.DecodeError, ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    try:
        content = msgspec.json.encode(document_of(model))
    except UnicodeError as error:
        raise PlaintreeError(f"Cannot save {str(path)!r}: a name or level is not valid Unicode ({error}).") from None
    if len(content) > MOST_BYTES:
        raise PlaintreeError(f"Cannot save {str(path)!r}: the model is over 2 GiB. Fit it with max_leaf_nodes.")
    with replacing(path) as draft:
        draft.write_bytes(content + b"\n")


def load_model(path: str | os.PathLike[str]) -> Model:
    try:
        if Path(path).stat().st_size > MOST_BYTES + 1:
            raise PlaintreeError(f"{str(path)!r} is larger than any model file (2 GiB). Check the path.")
        content = Path(path).read_bytes()
    except OSError as error:
        raise PlaintreeError(f"Cannot read the model {str(path)!r}: {error.strerror}. Check the path.") from None
    try:
        header = msgspec.json.decode(content, type=Header)
        require(header.format == FORMAT and header.version >= 1, "its header is not plaintree's")
        if header.version == VERSION:
            return model_of(msgspec.json.decode(content, type=document_type(header.settings["model"])))
        if header.version < VERSION:
            return from_builtins(msgspec.json.decode(content))
    except _DAMAGE as error:
        raise PlaintreeError(
            f"{str(path)!r} is damaged or is not a plaintree model: {str(error).rstrip('.')}. Restore it, or fit again."
        ) from None
    raise PlaintreeError(
        f"{str(path)!r} has format version {header.version}, newer than this plaintree's {VERSION}. Upgrade plaintree."
    )


def to_builtins(model: Model) -> dict[str, Any]:
    """The file's content as dicts and lists, which a pickle can hold without naming any class of ours."""
    return msgspec.to_builtins(document_of(model))


def from_builtins(document: dict[str, Any]) -> Model:
    """The inverse of `to_builtins`, for a document of any version so far."""
    if document["version"] == 1:
        document = from_format_1(document)
    if document["version"] == 2:
        document = from_format_2(document)
    return model_of(msgspec.convert(document, document_type(document["settings"]["model"])))
