"""A server's life: start, serve, and stop in order."""

import asyncio
import logging
import shlex
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from pivot.config import DEFAULT_USER, Address, Config
from pivot.engine import Engine
from pivot.model.clock import Clock
from pivot.server.assembly import open_engine
from pivot.wire import WireServer

log = logging.getLogger("pivot")


@dataclass(frozen=True)
class RunningServer:
    engine: Engine
    address: Address


@asynccontextmanager
async def serving(config: Config, clock: Clock | None = None) -> AsyncIterator[RunningServer]:
    with open_engine(config, clock=clock) as engine:
        wire = WireServer(engine, config)
        wire.start()
        background = asyncio.create_task(engine.maintenance.run())
        try:
            yield RunningServer(engine, Address(*wire.address))
        finally:
            background.cancel()
            engine.stop_sessions()
            await asyncio.to_thread(wire.stop)
            with suppress(asyncio.CancelledError):
                await background


def run_server(config: Config) -> None:
    """Serve until SIGINT or SIGTERM."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", stream=sys.stderr)
    log.setLevel(config.log.upper())  # not the libraries' levels, whose debug output can hold credentials
    for warning in config.warnings:
        log.warning("%s", warning)
    asyncio.run(_serve_until_signal(config))


async def _serve_until_signal(config: Config) -> None:
    stopping = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    async with serving(config) as server:
        print(_greeting(server), flush=True)
        await stopping.wait()
        log.info("stopping once the commits under way are done")


def _greeting(server: RunningServer) -> str:
    host, port = server.address
    reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    lines = [f"Pivot is listening on {server.address}."]
    for name, datastore in server.engine.datastores.items():
        default = " (default)" if name == server.engine.config.default_datastore else ""
        lines.append(f"  {name}{default}: {datastore.location}")
    lines.append(f"Connect with: psql -h {shlex.quote(reachable)} -p {port} -U {DEFAULT_USER}")
    return "\n".join(lines)
