"""Judges calls with BFCL's own checker, and puts intervals on the scores."""

import functools
import math
import sys
from collections import defaultdict
from types import SimpleNamespace

from cases import package_folder


@functools.cache
def _checker():
    sys.path.append(str(package_folder()))
    # The real table imports every vendor's SDK. The checker only asks it whether names lost their dots.
    table = defaultdict(lambda: SimpleNamespace(underscore_to_dot=False))
    sys.modules["bfcl_eval.constants.model_config"] = SimpleNamespace(MODEL_CONFIG_MAPPING=table)
    from bfcl_eval.constants.enums import Language
    from bfcl_eval.eval_checker.ast_eval.ast_checker import ast_checker

    return functools.partial(ast_checker, language=Language.PYTHON, model_name="")


def mistake(case, calls):
    """The kind of mistake, or "". `calls` is a list of {name: arguments}, or None if they are unreadable."""
    if case.category == "irrelevance":
        return "called a tool" if calls else ""
    if not calls:
        return "unreadable" if calls is None else "no call"
    verdict = _checker()(case.originals, calls, case.answers, test_category=case.category)
    return "" if verdict["valid"] else verdict["error_type"]


def interval(right, total):
    """Wilson's 95% interval."""
    z, share = 1.96, right / total
    middle = share + z * z / (2 * total)
    half = z * math.sqrt(share * (1 - share) / total + z * z / (4 * total * total))
    return [(middle + sign * half) / (1 + z * z / total) for sign in (-1, 1)]
