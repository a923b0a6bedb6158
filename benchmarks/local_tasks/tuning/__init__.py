"""The half to tune on."""

from tuning.cases import TASKS

__all__ = ["TASKS"]
