"""Commands and the shell. Each command imports what it needs, so that a light one starts at once."""

from pivot.cli.commands import main

__all__ = ["main"]
