"""Refresh, compaction and vacuum: in the background, and on demand."""

from pivot.maintenance.compaction import CompactionResult
from pivot.maintenance.service import Maintenance, RefreshStatus
from pivot.maintenance.tasks import Task
from pivot.maintenance.vacuum_policy import Deletion

__all__ = ["CompactionResult", "Deletion", "Maintenance", "RefreshStatus", "Task"]
