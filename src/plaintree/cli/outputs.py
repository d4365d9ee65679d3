"""Where results go, which is checked before any long work."""

import json
import math
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from plaintree.cli.terminal import notify
from plaintree.errors import PlaintreeError
from plaintree.model.file import save_model
from plaintree.model.fitted import Model
from plaintree.runtime.atomic import replacing


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[str | Path | None]) -> None:
    """Refuse an output that is an input or another output, by any link, or that cannot be written."""
    read = []
    for source in inputs:
        with suppress(OSError):
            if source is not None:
                read.append(os.fstat(sys.stdin.fileno()) if source == "-" else Path(source).expanduser().stat())
    chosen: list[str] = []
    for output in filter(None, outputs):
        path = os.path.realpath(output)
        exists, folder = os.path.exists(path), os.path.dirname(path)
        if exists and any(os.path.samestat(os.stat(path), each) for each in read):
            fault = "it is an input of this command"
        elif path in chosen:
            fault = "it is named for two outputs"
        elif exists and not os.path.isfile(path):
            fault = "it is not an ordinary file"
        elif not os.path.isdir(folder):
            fault = "its folder does not exist"
        elif not os.access(folder, os.W_OK) or (exists and not os.access(path, os.W_OK)):
            fault = "it is read-only"
        else:
            chosen.append(path)
            continue
        raise PlaintreeError(f"Cannot write {str(output)!r}: {fault}. Choose another path.")


def write_file(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)


def print_json(document: dict[str, Any]) -> None:
    """JSON has no NaN or infinity, so those are null."""

    def finite(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: finite(each) for key, each in value.items()}
        if isinstance(value, (list, tuple)):
            return list(map(finite, value))
        return None if isinstance(value, float) and not math.isfinite(value) else value

    print(json.dumps(finite(document), indent=2, default=str))


def write_model(model: Model, path: Path) -> None:
    save_model(model, path)
    notify(f"Saved the model as {path}.")
