"""The held-out half. Do not read it if you tune the product."""

from unseen.cases import TASKS

__all__ = ["TASKS"]
