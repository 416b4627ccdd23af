"""Settings of the whole process, made as the engine is imported."""

import gc
import resource
import sys
from contextlib import suppress


def prepare_process() -> None:
    _allow_many_files()
    # Imports make many objects and no garbage. Frozen, they are not walked again by every full collection.
    gc.disable()
    try:
        _keep_pandas_out()
        import pivot.server  # noqa: F401
    finally:
        gc.freeze()
        gc.enable()


def _allow_many_files() -> None:
    """The usual soft limit of 1,024 is fewer than `max_connections` needs."""
    with suppress(ValueError, OSError):  # macOS refuses its own hard limit
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def _keep_pandas_out() -> None:
    """Where pandas is installed, Arrow imports it to make its first array, which costs half a second and 50 MB.

    Arrow asks once, and still imports pandas for whoever really converts to it.
    """
    sys.meta_path.insert(0, _NoPandas)
    try:
        import pyarrow as pa

        pa.array([])
    finally:
        sys.meta_path.remove(_NoPandas)


class _NoPandas:
    @staticmethod
    def find_spec(name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)
