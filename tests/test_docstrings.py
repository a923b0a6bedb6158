"""Whatever docs/api.md lists must have something to say."""

import inspect
import pkgutil
import re
from functools import cached_property
from pathlib import Path

import pytest

from tukang.journal import Journal

LISTED = re.findall(r"^::: (\S+)", (Path(__file__).parent.parent / "docs/api.md").read_text(), re.MULTILINE)
METHODS = (property, cached_property, classmethod, staticmethod)


def undocumented(name, thing):
    if inspect.ismodule(thing):
        for each in thing.__all__:
            yield from undocumented(f"{name}.{each}", getattr(thing, each))
    elif not thing.__doc__:
        yield name
    if inspect.isclass(thing):
        # A method may leave the telling to the one that it overrides, or to the protocol that it meets.
        owners = [*thing.__mro__, *([Journal] if thing.__name__.endswith("Journal") else [])]
        for owner in (each for each in thing.__mro__ if each.__module__.startswith("tukang")):
            for key, value in vars(owner).items():
                if key.startswith("_") or not (inspect.isfunction(value) or isinstance(value, METHODS)):
                    continue
                if not any(vars(each)[key].__doc__ for each in owners if key in vars(each)):
                    yield f"{owner.__name__}.{key}"


@pytest.mark.parametrize("name", LISTED)
def test_every_public_name_and_method_has_a_docstring(name):
    assert sorted(set(undocumented(name, pkgutil.resolve_name(name)))) == []
