"""Builds the parts from a configuration, runs them and stops them in order."""

from pivot.server.assembly import open_engine
from pivot.server.running import RunningServer, run_server, serving

__all__ = ["RunningServer", "open_engine", "run_server", "serving"]
