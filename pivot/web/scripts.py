"""SQL text from a request, run as one implicit transaction."""

from collections.abc import Iterator, Sequence
from contextlib import closing

import pyarrow as pa
from pydantic import BaseModel, ConfigDict, Field

from pivot.engine import Session
from pivot.engine.api import Prepared, Result
from pivot.model import types
from pivot.model.errors import PivotError, SqlState
from pivot.sql.statements import Statement
from pivot.values import parse_text, text_array

MAX_STATEMENTS = 1000


class Script(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    sql: str = Field(description="One or more statements.")
    parameters: list[str | None] = Field([], description="The text of $1, $2, …, for a single statement.")
    database: str | None = Field(None, description="The datastore that short names refer to.")

    def parse(self, session: Session) -> tuple[Statement, ...]:
        if any("\0" in text for text in (self.sql, *self.parameters) if text):
            raise PivotError(SqlState.CHARACTER_NOT_IN_REPERTOIRE, "text cannot hold the character 0x00")
        statements = session.parse(self.sql)
        if len(statements) > MAX_STATEMENTS:
            message = f"a request can hold {MAX_STATEMENTS} statements at most"
            raise PivotError(SqlState.PROGRAM_LIMIT_EXCEEDED, message, hint="Run the script with psql.")
        if self.parameters and len(statements) > 1:
            raise PivotError(SqlState.SYNTAX_ERROR, "parameters cannot be used with several statements")
        return statements

    def run(self, session: Session) -> Iterator[tuple[Statement, Result]]:
        """Read each result before asking for the next. It commits only if it is read to its end."""
        statements = self.parse(session)
        for place, statement in enumerate(statements, 1):
            prepared = session.prepare(statement) if self.parameters else None
            values = self._values(prepared, session.time_zone) if prepared else ()
            with closing(session.execute(prepared or statement, values, last=place == len(statements))) as result:
                yield statement, result
        session.sync()

    def _values(self, prepared: Prepared, zone: str) -> list[types.Value]:
        if len(self.parameters) != len(prepared.parameters):
            message = f"the statement takes {len(prepared.parameters)} parameters, but got {len(self.parameters)}"
            raise PivotError(SqlState.PROTOCOL_VIOLATION, message)
        typed = zip(prepared.parameters, self.parameters, strict=True)
        return [None if text is None else parse_text(type_, text, zone) for type_, text in typed]


def as_text(columns: Sequence[types.Field], batch: pa.RecordBatch, zone: str) -> list[pa.Array]:
    """Each column as psql would show it, so that no number loses a digit on its way through JSON."""
    return [text_array(column.type, array, zone) for column, array in zip(columns, batch.columns, strict=False)]
