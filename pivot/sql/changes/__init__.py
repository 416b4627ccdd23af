"""INSERT, UPDATE, DELETE and MERGE, each as one SELECT."""

from pivot.sql.changes.compiling import plan_change, plan_load, plan_values
from pivot.sql.changes.result import Action, ChangePlan

__all__ = ["Action", "ChangePlan", "plan_change", "plan_load", "plan_values"]
