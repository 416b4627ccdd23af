"""What a DuckDB instance needs before it can run a Plan."""

from __future__ import annotations

from inspect import Parameter, Signature

import duckdb
import pyarrow as pa
from duckdb.func import FunctionNullHandling, PythonUDFType

import pivot.sql.planner  # noqa: F401 (each module defines its helpers as it is imported)
from pivot.sql.dialect.nodes import MAX_DEPTH
from pivot.sql.typed.helpers import MACROS, PYTHON_FUNCTIONS, PythonFunction

# One level of the user's nesting can be several of DuckDB's.
_SETTINGS = {"ieee_floating_point_ops": "false", "max_expression_depth": MAX_DEPTH * 10}


def install(connection: duckdb.DuckDBPyConnection) -> None:
    """Once for an instance: its cursors share all of this."""
    for name, value in _SETTINGS.items():
        connection.execute(f"SET GLOBAL {name} = {value}")
    for function in PYTHON_FUNCTIONS:
        _register(connection, function)
    for head, body in MACROS.items():
        connection.execute(f"CREATE MACRO {head} AS {body}")


def _register(connection: duckdb.DuckDBPyConnection, function: PythonFunction) -> None:
    result_type = connection.sql(f"SELECT CAST(NULL AS {function.returns})").to_arrow_table().schema[0].type

    def over_batch(*columns: pa.ChunkedArray) -> pa.Array:
        results, failures = function.over_rows([column.to_pylist() for column in columns])
        fields = [pa.array(results, result_type), pa.array(failures, pa.string())]
        return pa.StructArray.from_arrays(fields, ["result", "failure"])

    # DuckDB counts a function's parameters from its signature.
    over_batch.__signature__ = Signature(  # type: ignore[attr-defined]
        [Parameter(f"a{index}", Parameter.POSITIONAL_ONLY) for index in range(len(function.parameters))]
    )
    connection.create_function(
        function.name,
        over_batch,
        [duckdb.sqltype(name) for name in function.parameters],
        duckdb.sqltype(f"STRUCT(result {function.returns}, failure VARCHAR)"),
        type=PythonUDFType.ARROW,
        null_handling=FunctionNullHandling.SPECIAL,
    )
