"""The memory and processors that this process may use: the machine's, or less inside a container."""

import math
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath


def available_memory(root: Path = Path("/")) -> int:
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for group in _control_groups(root, "memory"):
        limits += _numbers(group / "memory.max") + _numbers(group / "memory.limit_in_bytes")
    return min(limits)


def available_processors(root: Path = Path("/")) -> int:
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for group in _control_groups(root, "cpu"):
        quota_and_period = _numbers(group / "cpu.max") or (
            _numbers(group / "cpu.cfs_quota_us") + _numbers(group / "cpu.cfs_period_us")
        )
        if len(quota_and_period) == 2:
            limits.append(math.ceil(quota_and_period[0] / quota_and_period[1]))
    return min(limits)


def _control_groups(root: Path, controller: str) -> Iterator[Path]:
    """The folders of this process's cgroup (v1 or v2) and of its ancestors, whose limits bind it too."""
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            mount = root / "sys/fs/cgroup" / (controller if controllers else "")
            group = PurePosixPath(path.lstrip("/"))
            yield from (mount / folder for folder in (group, *group.parents))


def _numbers(path: Path) -> list[int]:
    """`max` and `-1`, which mean no limit, are left out."""
    return [int(word) for word in _text(path).split() if word.isdigit() and int(word) > 0]


def _text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
