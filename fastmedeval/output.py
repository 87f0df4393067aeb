"""Write a file whole or not at all."""

import os
import re
import uuid
from collections.abc import Iterable
from pathlib import Path


def check_destination(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse, before any work is done, a destination that would fail or destroy an input."""
    if path.is_dir():
        raise ValueError(f"{path} is a folder; name a file")
    if not path.parent.is_dir():
        raise ValueError(f"cannot write {path}: the folder {path.parent} does not exist")
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise ValueError(f"{path} is the input; name another file for the output")


def check_folder(path: Path) -> None:
    """Refuse a folder for outputs that neither exists nor can be made."""
    if not path.is_dir() and (path.exists() or not path.parent.is_dir()):
        cause = "it is a file" if path.exists() else f"{path.parent} does not exist"
        raise ValueError(f"cannot write into the folder {path}: {cause}")


def slug(text: str) -> str:
    """Turn users' text into a part of a file name."""
    return re.sub(r"\W+", "-", text.lower())[:60].strip("-")


def write_file(path: Path, content: str | bytes) -> None:
    """Replace the file only once the new content is complete."""
    if isinstance(content, str):
        content = content.encode("utf-8", "backslashreplace")
    if path.exists() and not path.is_file():  # a pipe or a device cannot be replaced
        path.write_bytes(content)
        return
    path = path.resolve()
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        partial.write_bytes(content)
        if path.exists():
            partial.chmod(path.stat().st_mode)
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)
