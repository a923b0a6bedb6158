"""Reads a function's signature and docstring into a JSON Schema and a way to call it."""

import annotationlib
import functools
import inspect
import re
import sys
import types
import typing
from collections.abc import Callable
from typing import Annotated, Any, TypedDict

lazy from pydantic import Field, PydanticUserError, TypeAdapter
lazy from pydantic.fields import FieldInfo
lazy from pydantic_core import SchemaError

from tukang.core.context import Context, signature_of
from tukang.errors import UsageError
from tukang.support.schemas import Schema
from tukang.tools.docstrings import split_docstring
from tukang.tools.scalars import ScalarValidator, kinds_of, scalar_schema
from tukang.tools.validation import Validator
lazy from tukang.tools.type_schema import schema_of

_OUTER_NAME = re.compile(r"""(?:['"]|(?:typing\.)?(?:Optional|Annotated|Union)\[|None *[|,] *)*+([\w.]*)""")


class Signature:
    def __init__(self, function: Callable[..., Any]) -> None:
        original, fixed = _original(function)
        self.name: str = getattr(function, "__name__", None) or _name_of(original)
        try:
            signature = signature_of(function)
        except (TypeError, ValueError) as error:
            raise UsageError(f"The signature of {self.name} cannot be read: {error}") from None
        parameters = [p for p in signature.parameters.values() if p.name not in fixed]
        if inspect.isgeneratorfunction(original) or inspect.isasyncgenfunction(original):
            raise UsageError(f"{self.name} is a generator. A tool returns its whole result.")
        self.needs_instance = bool(parameters) and parameters[0].name == "self" and _in_class(original)
        del parameters[: self.needs_instance]
        self._positional = [p.name for p in parameters if p.kind is p.POSITIONAL_ONLY]
        annotations = {parameter.name: self._annotation(original, parameter) for parameter in parameters}
        self._contexts = [name for name, annotation in annotations.items() if annotation is Context]
        self.takes_context = bool(self._contexts)
        self.description, described = split_docstring(
            inspect.getdoc(original) or "", signature.parameters.keys() | fixed
        )
        asked = [p for p in parameters if p.name not in self._contexts]
        self._typed = functools.cache(
            lambda: self._compile(
                {p.name: _field(annotations[p.name], p, described.get(p.name, "")) for p in asked}
            )
        )
        self._kinds = {p.name: kinds_of(annotations[p.name], p.default) for p in asked}
        self._is_scalar = all(self._kinds.values())
        self.schema = scalar_schema(asked, self._kinds, described) if self._is_scalar else self._typed()[1]

    def validator(self, name: str) -> Validator:
        def full() -> Validator:
            adapter, schema = self._typed()
            return Validator(name, schema, adapter)

        return ScalarValidator(self.schema, self._kinds, full) if self._is_scalar else full()

    def call(self, function: Callable[..., Any], values: dict[str, Any], context: Context) -> Any:
        if not self._contexts and not self._positional:
            return function(**values)
        values = values | dict.fromkeys(self._contexts, context)
        positional = [values.pop(name) for name in self._positional]
        return function(*positional, **values)

    def _annotation(self, original: Any, parameter: inspect.Parameter) -> Any:
        where = f"The parameter {parameter.name!r} of {self.name}"
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            raise UsageError(f"{where} takes any arguments. Name each one, or use Tool.from_schema.")
        if parameter.annotation is parameter.empty:
            raise UsageError(f"{where} has no type annotation. Give it one; Any accepts every value.")
        names = {"Context": Context} | _names_in_scope(original)
        if _is_context(parameter.annotation, names):
            return Context
        try:
            resolved = _resolved(parameter.annotation, names)
        except Exception as error:
            raise UsageError(
                f"{where} has a type that cannot be resolved: {error}. Define or import the type"
                " before the tool, outside `if TYPE_CHECKING`."
            ) from None
        return Context if _is_context(resolved, names) else resolved

    def _compile(self, fields: dict[str, Any]) -> tuple[TypeAdapter[Any], Schema]:
        try:
            adapter: TypeAdapter[Any] = TypeAdapter(TypedDict("Arguments", fields))  # type: ignore[operator]
            return adapter, schema_of(adapter)
        except (PydanticUserError, SchemaError, NameError, TypeError) as error:
            if len(fields) > 1:  # Find the parameter that is to blame.
                for name, annotation in fields.items():
                    self._compile({name: annotation})
            cause = " ".join(re.split(r" Set `|For further", str(error))[0].split())
            raise UsageError(
                f"The parameter {', '.join(map(repr, fields))} of {self.name} has a type that cannot be"
                f" read from JSON: {cause} Objects of your own reach a tool through Context.deps."
            ) from None


def _original(function: Any) -> tuple[Any, set[str]]:
    """The function under any decorators and partials, and the parameters that those have fixed."""
    fixed: set[str] = set()
    while isinstance(function := inspect.unwrap(function), functools.partial):
        fixed |= function.keywords.keys()
        function = function.func
    return function, fixed


def _name_of(original: Any) -> str:
    return str(getattr(original, "__name__", type(original).__name__))


def _in_class(original: Any) -> bool:
    owner = getattr(original, "__qualname__", "").rpartition(".")[0]
    return bool(owner) and not owner.endswith("<locals>")


def _names_in_scope(original: Any) -> dict[str, Any]:
    """The names that a postponed annotation can use: its module's, and those of scopes still running."""
    if not inspect.isroutine(original) and not inspect.isclass(original):
        original = inspect.unwrap(original.__call__)
    module = getattr(original, "__globals__", None) or vars(sys.modules.get(original.__module__, typing))
    names: dict[str, Any] = {}
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_globals is module and original.__qualname__.startswith(f"{frame.f_code.co_qualname}."):
            names = {**frame.f_locals, **names}
    return {**module, **names}


def _resolved(annotation: Any, names: dict[str, Any]) -> Any:
    holder = types.SimpleNamespace(__annotations__={"it": annotation})
    return typing.get_type_hints(holder, names, names, include_extras=True)["it"]


def _is_context(annotation: Any, names: dict[str, Any]) -> bool:
    """Also `Context | None` and `Context[Deps]`, where the model never needs to know what Deps is."""
    text = annotation.__forward_arg__ if isinstance(annotation, annotationlib.ForwardRef) else annotation
    if isinstance(text, str):
        name = _OUTER_NAME.findall(text)[0]
        if name in ("tukang.Context", "tukang.core.context.Context"):
            return True
        try:
            annotation = annotationlib.ForwardRef(name).evaluate(globals=names)
        except Exception:
            return False  # Resolving it as any other type names the cause.
    if Context in (annotation, typing.get_origin(annotation)):
        return True
    is_wrapped = typing.get_origin(annotation) in (typing.Union, Annotated)
    parts = getattr(annotation, "__args__", ()) if is_wrapped else ()
    return any(_is_context(part, names) for part in parts)


def _field(annotation: Any, parameter: inspect.Parameter, documented: str) -> Any:
    extras = typing.get_args(annotation)[1:] if typing.get_origin(annotation) is Annotated else ()
    given = [each.description for each in (*extras, parameter.default) if isinstance(each, FieldInfo)]
    texts = dict.fromkeys([*given, *(extra for extra in extras if isinstance(extra, str)), documented])
    notes = []
    if isinstance(parameter.default, FieldInfo):
        notes.append(parameter.default)
    elif parameter.default is not parameter.empty:
        notes.append(Field(default=parameter.default))
    if description := " ".join(filter(None, texts)):
        notes.append(Field(description=description))
    return Annotated[annotation, *notes] if notes else annotation
