"""INSERT, UPDATE, DELETE and MERGE, each as one SELECT."""

from pivot.sql.changes.result import Action, ChangePlan

__all__ = ["Action", "ChangePlan"]
