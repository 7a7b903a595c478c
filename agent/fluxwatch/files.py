"""Writing a file so that a crash leaves the old one or the new one, whole."""

import os
from pathlib import Path

from fluxwatch.errors import InputError


def replace_file(path: Path, content: bytes) -> None:
    draft = path.parent / f".{path.name}.{os.getpid()}.part"
    try:
        try:
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(
            f"{path}: cannot be written ({error.strerror}); choose another path"
        ) from None
