"""Spark Connect's calls, made directly: PySpark's session has no deadlines, and retries for minutes."""

from __future__ import annotations

import logging
import queue
import re
import threading
import time
import uuid
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import suppress
from typing import Any

import grpc
import pyarrow as pa
from pyspark.sql.connect import proto
from pyspark.sql.connect.client import DefaultChannelBuilder

from pivot.config.settings import ClusterConfig
from pivot.execution.cluster.reads import Read
from pivot.model.errors import RAISED_IN_SQL, PivotError, SqlState

log = logging.getLogger(__name__)

_RETRY_AFTER = 30.0  # seconds for which a cluster that did not answer is left alone
_CANCEL_DEADLINE = 5.0
_POLL = 0.02
_CHANNEL_OPTIONS = [
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.enable_http_proxy", 0),
    # A cluster that vanishes in mid-query is noticed. Spark's server allows no more frequent pings.
    ("grpc.keepalive_time_ms", 300_000),
]
_SESSION_SETTINGS = {
    "spark.sql.ansi.enabled": "true",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.timestampType": "TIMESTAMP_LTZ",
    "spark.sql.decimalOperations.allowPrecisionLoss": "false",
    "spark.sql.files.ignoreMissingFiles": "false",
    "spark.sql.files.ignoreCorruptFiles": "false",
}
# Not after a quote or a bracket, where it would be a piece of the query that some other error cites.
_RAISED = re.compile(rf"(?:^|[:\]] ){re.escape(RAISED_IN_SQL)}([0-9A-Z]{{5}}):([^;]*);")
_KNOWN_ERRORS = (
    (
        re.compile("DIVIDE_BY_ZERO|REMAINDER_BY_ZERO|Divide by zero", re.I),
        SqlState.DIVISION_BY_ZERO,
        "division by zero",
    ),
    (
        re.compile("overflow|OUT_OF_RANGE|out of range|too (?:large|small) to store|Can't cast value", re.I),
        SqlState.NUMERIC_VALUE_OUT_OF_RANGE,
        "a number is out of range on the cluster",
    ),
    (
        re.compile("SCALAR_SUBQUERY_TOO_MANY_ROWS|more than one row", re.I),
        SqlState.CARDINALITY_VIOLATION,
        "more than one row returned by a subquery used as an expression",
    ),
)


class Cluster:
    """Safe to use from any thread. Each query has a session of its own there."""

    def __init__(self, config: ClusterConfig) -> None:
        builder = DefaultChannelBuilder(config.uri.get_secret_value(), _CHANNEL_OPTIONS)
        self.address: str = builder.endpoint
        self.min_scan_bytes = config.min_scan_bytes
        self._timeout = config.connect_timeout
        self._user = proto.UserContext(user_id=builder.userId or "pivot")
        self._metadata = list(builder.metadata())
        self._channel = builder.toChannel()
        self._stub = proto.SparkConnectServiceStub(self._channel)
        self._down_until = 0.0

    @property
    def is_down(self) -> bool:
        return time.monotonic() < self._down_until

    def run(self, sql: str, reads: Sequence[Read], check: Callable[[], None]) -> Generator[pa.RecordBatch, None, None]:
        """`check` is called while waiting, and raises to cancel. Closing the generator cancels too."""
        run = _Run(self, sql, reads)
        threading.Thread(target=run.work, name="pivot-cluster", daemon=True).start()
        try:
            while True:
                check()
                try:
                    item = run.results.get(timeout=_POLL)
                except queue.Empty:
                    continue
                if item is None:
                    return
                if isinstance(item, PivotError):
                    raise item
                yield item
        finally:
            run.abandon()

    def close(self) -> None:
        self._channel.close()

    def call(self, method: str, session: str, timeout: float | None, **fields: object) -> Any:
        request = getattr(proto, f"{method}Request")(session_id=session, user_context=self._user, **fields)
        return getattr(self._stub, method)(request, metadata=self._metadata, timeout=timeout)

    def open_session(self, session: str) -> None:
        pairs = [proto.KeyValue(key=key, value=value) for key, value in _SESSION_SETTINGS.items()]
        operation = proto.ConfigRequest.Operation(set=proto.ConfigRequest.Set(pairs=pairs))
        self.call("Config", session, self._timeout, operation=operation)
        self._down_until = 0.0

    def failure(self, error: grpc.RpcError) -> PivotError:
        text = error.details() or ""
        if error.code() in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED):
            self._down_until = time.monotonic() + _RETRY_AFTER
            return PivotError(SqlState.CONNECTION_FAILURE, f"the cluster at {self.address} does not answer")
        if raised := _RAISED.search(text):
            with suppress(ValueError):
                return PivotError(SqlState(raised[1]), raised[2])
        summary = text.partition("\n")[0][:300]
        for pattern, sqlstate, message in _KNOWN_ERRORS:
            if pattern.search(summary):
                return PivotError(sqlstate, message)
        return PivotError(SqlState.IO_ERROR, f"the cluster failed: {summary or error.code().name}")


class _Run:
    """One query, on a thread of its own, so that its session never waits on a cluster that hangs."""

    def __init__(self, cluster: Cluster, sql: str, reads: Sequence[Read]) -> None:
        self.results: queue.Queue[pa.RecordBatch | PivotError | None] = queue.Queue(2)  # None ends a whole result
        self._cluster = cluster
        self._sql = sql
        self._reads = reads
        self._session = str(uuid.uuid4())
        self._abandoned = threading.Event()
        self._streams: list[Any] = []

    def abandon(self) -> None:
        self._abandoned.set()
        for stream in self._streams:
            stream.cancel()

    def work(self) -> None:
        try:
            self._cluster.open_session(self._session)
            for batch in self._batches():
                self._hand_over(batch)
            self._hand_over(None)
        except grpc.RpcError as error:
            if not self._abandoned.is_set():
                self._hand_over(self._cluster.failure(error))
        except PivotError as error:
            self._hand_over(error)
        except Exception as error:
            log.exception("the cluster's answer could not be read")
            self._hand_over(PivotError(SqlState.IO_ERROR, f"the cluster's answer could not be read: {error}"))
        self._release()

    def _batches(self) -> Iterator[pa.RecordBatch]:
        for read in self._reads:
            list(self._execute(_view(read)))
        batches = self._execute(_query(self._sql))
        first = next(batches, None)
        self._require_all_files()
        if first is not None:
            yield first
            yield from batches

    def _require_all_files(self) -> None:
        """Sail takes a missing file for an empty folder. By now the query has listed its own, so no loss is missed."""
        if not self._reads:
            return
        counts = " UNION ALL ".join(f"SELECT count(*) FROM {read.view}" for read in self._reads)
        found = sum(count for batch in self._execute(_query(counts)) for count in batch.column(0).to_pylist())
        if found != (expected := sum(read.rows for read in self._reads)):
            message = f"the cluster failed: it finds {found:,} of the {expected:,} rows in the query's files"
            raise PivotError(SqlState.IO_ERROR, message, hint="It must see each file under the same path as Pivot.")

    def _execute(self, plan: proto.Plan) -> Iterator[pa.RecordBatch]:
        stream = self._cluster.call("ExecutePlan", self._session, None, plan=plan)
        self._streams.append(stream)
        if self._abandoned.is_set():
            stream.cancel()
        for response in stream:
            if response.HasField("arrow_batch"):
                yield from pa.ipc.open_stream(response.arrow_batch.data)

    def _hand_over(self, item: pa.RecordBatch | PivotError | None) -> None:
        while not self._abandoned.is_set():
            with suppress(queue.Full):
                return self.results.put(item, timeout=_POLL * 5)
        return None

    def _release(self) -> None:
        # ValueError is what a channel raises once the server has closed it.
        with suppress(grpc.RpcError, ValueError):
            everything = proto.InterruptRequest.INTERRUPT_TYPE_ALL
            self._cluster.call("Interrupt", self._session, _CANCEL_DEADLINE, interrupt_type=everything)
        with suppress(grpc.RpcError, ValueError):
            self._cluster.call("ReleaseSession", self._session, _CANCEL_DEADLINE)


def _view(read: Read) -> proto.Plan:
    source = proto.Read.DataSource(format="parquet", schema=read.schema, paths=read.paths)
    relation = proto.Relation(read=proto.Read(data_source=source))
    view = proto.CreateDataFrameViewCommand(input=relation, name=read.view, replace=True)
    return proto.Plan(command=proto.Command(create_dataframe_view=view))


def _query(sql: str) -> proto.Plan:
    return proto.Plan(root=proto.Relation(sql=proto.SQL(query=sql)))
