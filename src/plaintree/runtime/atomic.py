"""Write a file whole or not at all."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from plaintree.errors import PlaintreeError

#: Drafts and scratch folders, for a process that must exit without unwinding to remove.
drafts: set[Path] = set()


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a draft path beside `path`, and move it into place if the block succeeds."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise PlaintreeError(f"Cannot write {str(path)!r}: it is not an ordinary file. Choose another name.")
    draft = target.with_name(f".plaintree-{os.urandom(6).hex()}{target.suffix}")
    drafts.add(draft)
    try:
        draft.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        draft.replace(target)
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EFBIG, errno.EDQUOT)
        remedy = "Free some space, or choose another disk." if full else "Choose a folder that exists and is writable."
        raise PlaintreeError(f"Cannot write {str(path)!r}: {error.strerror or error}. {remedy}") from error
    finally:
        if draft.exists():
            draft.unlink()
        drafts.discard(draft)
