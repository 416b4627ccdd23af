"""The crontab line that pulls."""

import os
import re
import shlex
import subprocess
import sys

from pivot.model.errors import PivotError, SqlState
from pivot.notes.home import Home

_MARK = " # pivot notes"
_WORDS = ("@hourly", "@daily", "@midnight", "@weekly", "@monthly", "@yearly", "@annually", "@reboot")
_FIELDS = (
    ("minute", 0, 59, ""),
    ("hour", 0, 23, ""),
    ("day of the month", 1, 31, ""),
    ("month", 1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"),
    ("day of the week", 0, 7, "sun mon tue wed thu fri sat"),
)
_ITEM = re.compile(r"(?:\*|(\w{1,3})(?:-(\w{1,3}))?)(?:/[1-9][0-9]?)?", re.ASCII)


def cron_line(home: Home, times: str) -> str:
    _check(times.lower().split())
    # -P: cron starts in the user's home, where a folder named pivot must not be taken for the package.
    command = f"{_setting(home)}{_quoted(sys.executable)} -P -m pivot notes pull"
    return f"{' '.join(times.lower().split())} {command} >> {_quoted(str(home.logs / 'cron.log'))} 2>&1{_MARK}"


def install(home: Home, line: str) -> None:
    """In place of this home's earlier line. Every other line stays."""
    home.create()
    listed = subprocess.run(["crontab", "-l"], capture_output=True, env=os.environ | {"LC_ALL": "C"})
    if listed.returncode and not re.search(rb"no crontab|No such file", listed.stderr):
        raise _refusal(listed)  # to go on would replace a crontab that could not be read
    lines = os.fsdecode(listed.stdout).removesuffix("\n").split("\n") if listed.stdout else []
    others = [old for old in lines if not (old.endswith(_MARK) and _setting(home) in old)]
    written = subprocess.run(["crontab", "-"], input=os.fsencode("\n".join([*others, line, ""])), capture_output=True)
    if written.returncode:
        raise _refusal(written)


def _setting(home: Home) -> str:
    return f"PIVOT_HOME={_quoted(str(home.root))} "


def _quoted(path: str) -> str:
    if re.search(r"[\r\n\\]", path):
        raise PivotError(SqlState.INVALID_PARAMETER_VALUE, f"a crontab cannot hold the path {path!r}")
    return shlex.quote(path).replace("%", r"\%")


def _check(fields: list[str]) -> None:
    if len(fields) == 1 and fields[0] in _WORDS:
        return
    hint = "Put it in quotes, as in '0 */6 * * *', or use a word such as @daily."
    if len(fields) != len(_FIELDS):
        raise PivotError(SqlState.INVALID_PARAMETER_VALUE, "a schedule has five fields", hint=hint)
    for field, (what, low, high, names) in zip(fields, _FIELDS, strict=True):
        allowed = {None, *names.split(), *(f"{number:0{width}}" for number in range(low, high + 1) for width in (1, 2))}
        if not all((found := _ITEM.fullmatch(item)) and set(found.groups()) <= allowed for item in field.split(",")):
            message = f'"{field}" does not fit the {what}, which goes from {low} to {high}'
            raise PivotError(SqlState.INVALID_PARAMETER_VALUE, message, hint=hint)


def _refusal(done: subprocess.CompletedProcess[bytes]) -> PivotError:
    said = done.stderr.decode(errors="replace").strip()
    return PivotError(SqlState.IO_ERROR, f"crontab failed: {said}", hint="--print shows the line to add by hand.")
