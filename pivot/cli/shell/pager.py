"""Output that would not fit on the screen goes through a pager."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

_LESS = "less -S -F -X"


def page(pieces: Iterator[str]) -> None:
    """Stops taking pieces when the user leaves the pager."""
    size = shutil.get_terminal_size()
    start = ""
    for piece in pieces:
        start += piece
        if start.count("\n") >= size.lines:
            break
    lines = start.split("\n")
    command = _command()
    if not command or (len(lines) <= size.lines and max(map(len, lines)) <= size.columns):
        sys.stdout.writelines(chain([start], pieces))
        return
    # PAGER is a shell command, by convention.
    pager = subprocess.Popen(command, shell=True, stdin=subprocess.PIPE, encoding="utf-8")
    assert pager.stdin is not None
    try:
        with suppress(BrokenPipeError), pager.stdin:
            pager.stdin.writelines(chain([start], pieces))
    finally:
        status = pager.wait()
    if status in (126, 127):  # the shell could not start it, and has said so
        sys.stdout.writelines(chain([start], pieces))


def _command() -> str:
    default = _LESS if shutil.which("less") else "more" if shutil.which("more") else ""
    return os.environ.get("PIVOT_PAGER", os.environ.get("PAGER", default)).strip()
