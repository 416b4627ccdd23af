"""How talking to a catalog, or reading one of its tables, can fail."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError

from pivot.model.errors import PivotError, SqlState

_BY_STATUS = {
    401: SqlState.INVALID_AUTHORIZATION_SPECIFICATION,
    403: SqlState.INSUFFICIENT_PRIVILEGE,
    404: SqlState.UNDEFINED_TABLE,
    419: SqlState.INVALID_AUTHORIZATION_SPECIFICATION,
}


class CatalogUnreachable(PivotError):
    def __init__(self, message: str) -> None:
        super().__init__(SqlState.IO_ERROR, message, hint="The next refresh tries again.")


class CatalogRefusal(PivotError):
    def __init__(self, status: int, message: str) -> None:
        hint = "Check the datastore's secret." if status in (401, 403, 419) else None
        super().__init__(_BY_STATUS.get(status, SqlState.IO_ERROR), message, hint=hint)
        self.status = status


def damaged(message: str) -> PivotError:
    return PivotError(SqlState.DATA_CORRUPTED, message)


@contextmanager
def parsing(what: str) -> Iterator[None]:
    """Whatever a parser raises on another program's output means that the output is damaged."""
    try:
        yield
    except (PivotError, MemoryError):
        raise
    except ValidationError as error:
        # pydantic's own message quotes the input, which may hold vended keys.
        first = error.errors()[0]
        raise damaged(f"{what} is not valid: {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    except Exception as error:
        raise damaged(f"{what} is not valid: {type(error).__name__}: {error}") from error


@contextmanager
def prefixed(prefix: str) -> Iterator[None]:
    try:
        yield
    except PivotError as error:
        raise PivotError(error.sqlstate, f"{prefix}: {error.message}", detail=error.detail, hint=error.hint) from error
