"""Changes to the users in the metastore file."""

import os
import tempfile
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock

from pivot.config.document import MAX_BYTES, read_document
from pivot.config.settings import UserConfig
from pivot.model.errors import PivotError, SqlState


def save_user(path: Path, name: str, user: UserConfig | None) -> None:
    """Add or replace a user, or with None remove one. The file's other entries stay, but not its comments."""
    path = path.resolve()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{path}.lock"):
            values = read_document(path).values if path.exists() else {}
            users = {other: entry for other, entry in (values.get("users") or {}).items() if other != name}
            values["users"] = users | ({name: _entry(user)} if user else {})
            data = yaml.safe_dump(values, sort_keys=False, allow_unicode=True, width=1000).encode()
            if len(data) > MAX_BYTES:  # the next start could not read it
                message = f"the metastore file {path} would pass its limit of {MAX_BYTES // 1024} KiB"
                raise PivotError(SqlState.PROGRAM_LIMIT_EXCEEDED, message, hint="Drop users that are not needed.")
            _replace(path, data)
    except OSError as error:
        raise PivotError(SqlState.IO_ERROR, f"could not write the metastore file {path}: {error.strerror}") from None


def _entry(user: UserConfig) -> dict[str, Any]:
    entry = user.model_dump(mode="json", by_alias=True, exclude_none=True)
    if user.auth.verifier:
        entry["auth"]["verifier"] = user.auth.verifier.get_secret_value()
    return entry


def _replace(path: Path, data: bytes) -> None:
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")  # with mode 0600
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        os.replace(temporary, path)
    finally:
        Path(temporary).unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
