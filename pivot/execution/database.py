"""The process's one DuckDB instance. Its sandbox is the second wall: the planner's allow-lists are the first."""

import shutil
import tempfile
from collections.abc import Callable, Sequence
from inspect import Parameter, Signature
from pathlib import Path
from typing import Any

import duckdb
from duckdb.func import FunctionNullHandling
from filelock import FileLock, Timeout

from pivot.execution.duck_types import sql_type
from pivot.execution.errors import translated
from pivot.model.errors import PivotError, SqlState
from pivot.model.names import quote_text
from pivot.model.types import Field, SqlType
from pivot.sql import runtime
from pivot.storage import Storage

_SCRATCH_PREFIX = "pivot-scratch-"
_OWNER_LOCK = "owner.lock"
_SET_PER_CURSOR = ["TimeZone", "enable_progress_bar", "enable_progress_bar_print", "progress_bar_time"]


class Database:
    def __init__(
        self,
        memory: int,
        workers: int,
        spill_directory: Path | None = None,
        storage: Storage | None = None,
        allowed_directories: Sequence[Path] | None = None,
    ) -> None:
        """With `allowed_directories`, DuckDB can open no other local file, and its settings are locked."""
        self.scratch_directory, self._owner = _claim_scratch(spill_directory or Path(tempfile.gettempdir()))
        self._connection = duckdb.connect(
            config={
                "memory_limit": f"{memory}B",
                "threads": workers,
                "temp_directory": str(self.scratch_directory / "spill"),
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "allow_community_extensions": False,
                "python_enable_replacements": False,
            }
        )
        for filesystem in storage.filesystems() if storage else ():
            self._connection.register_filesystem(filesystem)
        self._connection.execute("SET GLOBAL TimeZone = 'UTC'; SET GLOBAL parquet_metadata_cache = true")
        runtime.install(self._connection)
        if allowed_directories is not None:
            self._lock_down([self.scratch_directory, *allowed_directories])

    def cursor(self) -> duckdb.DuckDBPyConnection:
        return self._connection.cursor()

    def describe(self, query: str) -> tuple[Field, ...]:
        with self.cursor() as cursor, translated():
            relation = cursor.sql(query)
            return tuple(map(Field, relation.columns, map(sql_type, relation.types)))

    def define_function(
        self, name: str, function: Callable[..., Any], parameters: Sequence[SqlType], returns: SqlType
    ) -> None:
        """A Python function with side effects, called for every row, nulls and all."""
        # DuckDB counts a function's parameters from its signature.
        function.__signature__ = Signature(  # type: ignore[attr-defined]
            [Parameter(f"a{n}", Parameter.POSITIONAL_ONLY) for n in range(len(parameters))]
        )
        self._connection.create_function(
            name,
            function,
            [self._connection.sqltype(type_.duckdb) for type_ in parameters],
            self._connection.sqltype(returns.duckdb),
            null_handling=FunctionNullHandling.SPECIAL,
            side_effects=True,
        )

    def close(self) -> None:
        self._connection.close()
        self._owner.release()
        shutil.rmtree(self.scratch_directory, ignore_errors=True)

    def _lock_down(self, directories: Sequence[Path]) -> None:
        spellings = {f"{path}/" for directory in directories for path in (directory.absolute(), directory.resolve())}
        allowed = ", ".join(map(quote_text, [*sorted(spellings), "s3://", "gs://"]))
        self._connection.execute(
            f"SET allowed_directories = [{allowed}]; SET enable_external_access = false;"
            f"SET allowed_configs = {_SET_PER_CURSOR}; SET lock_configuration = true"
        )


def _claim_scratch(parent: Path) -> tuple[Path, FileLock]:
    """A private folder, locked while the process lives, so that the next one can clear it after a crash."""
    try:
        parent.mkdir(parents=True, exist_ok=True)
        _clear_abandoned(parent)
        folder = Path(tempfile.mkdtemp(prefix=_SCRATCH_PREFIX, dir=parent)).resolve()
        owner = FileLock(folder / _OWNER_LOCK, thread_local=False)
        owner.acquire()
        (folder / "claimed").touch()
    except OSError as error:
        raise PivotError(
            SqlState.IO_ERROR,
            f"cannot write to the spill directory {parent}: {error.strerror}",
            hint='Set "spill_directory" to a folder that this user can write to.',
        ) from error
    return folder, owner


def _clear_abandoned(parent: Path) -> None:
    for mark in parent.glob(f"{_SCRATCH_PREFIX}*/claimed"):
        try:
            with FileLock(mark.parent / _OWNER_LOCK, timeout=0):
                shutil.rmtree(mark.parent, ignore_errors=True)
        except (Timeout, OSError):
            continue
