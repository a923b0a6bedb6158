"""Gives recorded prompts to an agent as it is now, with the recorded results in place of its tools."""

from tukang.evals.evaluating import evaluate, evaluate_sync
from tukang.evals.recordings import export_run, export_run_sync
from tukang.evals.results import Comparison, Report

__all__ = ["Comparison", "Report", "evaluate", "evaluate_sync", "export_run", "export_run_sync"]
