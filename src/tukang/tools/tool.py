import annotationlib
import copy
import functools
import hashlib
import inspect
import re
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Literal, Protocol, Self, TypedDict, Unpack, overload

import msgspec

from tukang.confidential.known import Secrets, holder
from tukang.core.context import Context
from tukang.core.limits import RISKS, Rate
from tukang.errors import UsageError
from tukang.messages import Definition, Image
from tukang.support.options import checked
from tukang.support.schemas import Schema, alternatives
from tukang.tools.validation import Validator
lazy from tukang.tools.signature import Signature  # pydantic is slow to import, and raw schemas do without.

Risk = Literal["low", "medium", "high", "critical"]


class Preview(msgspec.Struct, frozen=True):
    """What a call would do, for the person who is asked about it."""

    text: str
    kind: Literal["text", "code", "diff"] = "text"
    fields: dict[str, str] = {}
    """Labelled lines above the text, such as an email's headers."""


class Traits(TypedDict, total=False):
    """How calls to a tool are treated. docs/tools.md describes each option."""

    risk: Risk
    timeout: float
    rate_limit: str
    allowed: Callable[..., bool]
    untrusted: bool
    outward: bool
    destination: str
    idempotent: bool
    harmless: type[Exception] | tuple[type[Exception], ...]
    serial: bool
    resource: Hashable
    resolve: Callable[[dict[str, Any]], dict[str, Any]]
    preview: Callable[..., Preview]
    state: Callable[[dict[str, Any]], str]


class Options(Traits, total=False):
    name: str
    description: str


class ToolResult(msgspec.Struct, frozen=True):
    """For a tool that has more to return than a value."""

    value: Any
    links: Sequence[str] = ()
    """Addresses that the model did not compose, such as search hits. Visiting one carries no data out."""
    images: Sequence[Image] = ()
    tools: Sequence[str] = ()
    """Names of tools to offer from now on, where there are too many to offer all."""
    incomplete: bool = False
    """It ran, but did not do all that it was asked. The ordered calls after it do not run."""


class Tool[**P, R]:
    """A function that a model may call. Make one with `@tool` or `Tool.from_schema`."""

    def __init__(
        self,
        definition: Definition,
        function: Callable[P, R],
        validator: Validator,
        invoke: Callable[[Callable[P, R], dict[str, Any], Context], R],
        traits: Traits,
    ) -> None:
        _check(definition.name, traits)
        checked(f"The description of {definition.name}", definition.description, str)
        self.definition = definition
        self.name = definition.name
        self.description = definition.description
        self.parameters = definition.parameters
        self.function = function
        self.validate = validator.validate
        self.secrets_in = validator.secrets_in
        self.takes_secrets = validator.takes_secrets
        self.secrets = holder.get() or Secrets(getattr(function, "__self__", None))
        """Those of the toolset that made it."""
        self.defaults = validator.defaults
        self.invoke = invoke
        self.is_async = inspect.iscoroutinefunction(function)
        self.needs_instance = False
        self.declares_risk = "risk" in traits
        self.risk: Risk = traits.get("risk", "medium")
        self.timeout = float(timeout) if (timeout := traits.get("timeout")) else None
        self.rate = Rate.parse(rate) if (rate := traits.get("rate_limit")) else None
        self.allowed = (allowed := traits.get("allowed")) and _taking_context(allowed)
        self.untrusted = traits.get("untrusted", False)
        self.outward = traits.get("outward", False)
        self.destination = traits.get("destination")
        self.repeatable = traits.get("idempotent", False) or self.risk == "low"
        self.serial = traits.get("serial", False) or self.risk in ("high", "critical")
        self.harmless = traits.get("harmless", ())
        self.state = traits.get("state")
        self.resource = traits.get("resource")
        self.resolve = traits.get("resolve")
        self.preview = (preview := traits.get("preview")) and _taking_context(preview)

    @staticmethod
    def from_schema[T](
        name: str, description: str, parameters: Schema, function: Callable[..., T], **traits: Unpack[Traits]
    ) -> Tool[..., T]:
        """A tool from a JSON Schema. `function` takes the arguments as a dict, and may take a Context too."""
        if not isinstance(parameters, dict) or parameters.get("type", "object") != "object":
            raise UsageError(f'The parameters of {name} must be a JSON Schema with "type": "object".')
        if not callable(function):
            raise UsageError(f"The function of {name} is not callable: {function!r}")
        try:
            schema = _closed({"type": "object", "properties": {}, **copy.deepcopy(parameters)})
        except (AttributeError, TypeError) as error:
            raise UsageError(f"The parameters of {name} are not a valid JSON Schema: {error}") from None
        call = _taking_context(function)
        if call is function and set(_signature(function).parameters) <= set(schema["properties"]):
            raise UsageError(f"The function of {name} gets its arguments as one dict, not by name.")
        return Tool(
            Definition(name, description, schema),
            function,
            Validator(name, schema),
            lambda _, values, context: call(values, context),
            traits,
        )

    @functools.cached_property
    def digest(self) -> str:
        """Changes with the definition, which voids approvals given for the old one."""
        return hashlib.sha256(msgspec.json.encode((self.definition, self.risk), order="sorted")).hexdigest()[
            :32
        ]

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        """Calls the plain function, with no checks."""
        self.secrets.lend()
        return self.function(*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Self | Tool[..., R]:
        if instance is None or not self.needs_instance:
            return self
        bound = copy.copy(self)
        bound.function, bound.needs_instance = self.function.__get__(instance, owner), False
        return bound

    def __repr__(self) -> str:
        return f"<Tool {self.name}, {self.risk} risk>"


AnyTool = Tool[..., Any]


class Toolset(Protocol):
    """A group of tools that share settings or a connection."""

    def tools(self) -> Sequence[AnyTool]: ...


@overload
def tool[**P, R](function: Callable[P, R], /, **options: Unpack[Options]) -> Tool[P, R]: ...
@overload
def tool[**P, R](**options: Unpack[Options]) -> Callable[[Callable[P, R]], Tool[P, R]]: ...
def tool(function: Any = None, /, **options: Any) -> Any:
    """Makes a tool of a typed function, as `@tool` or `@tool(risk="low", …)`."""
    if function is None:
        return functools.partial(tool, **options)
    if not callable(function):
        raise UsageError(f"{function!r} is not a function, a Tool or a toolset.")
    if isinstance(function, Tool):
        raise UsageError(f"{function.name} is a tool already. Its `.function` is the plain function.")
    signature = Signature(function)
    name = options.pop("name", signature.name)
    definition = Definition(name, options.pop("description", signature.description), signature.schema)
    validator = Validator(name, signature.schema, signature.adapter)
    made: AnyTool = Tool(definition, function, validator, signature.call, options)  # type: ignore[arg-type]
    made.needs_instance = signature.needs_instance
    return made


def _check(name: str, traits: Traits) -> None:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}", name):
        raise UsageError(f"{name!r} cannot name a tool. Use up to 128 ASCII letters, digits, _, - and dots.")
    if unknown := traits.keys() - Traits.__optional_keys__:
        known = ", ".join(Traits.__annotations__)
        raise UsageError(f"{name} has an unknown option {min(unknown)!r}. The options: {known}.")
    if traits.get("risk", "low") not in RISKS:
        raise UsageError(f"The risk of {name} must be one of {', '.join(RISKS)}, not {traits['risk']!r}.")
    for option in ("allowed", "resolve", "preview", "state"):
        callback = traits.get(option)
        if callback is not None and (not callable(callback) or inspect.iscoroutinefunction(callback)):
            raise UsageError(f"{option}= of {name} must be a plain function, not {callback!r}.")
    for option in ("untrusted", "outward", "idempotent", "serial"):
        checked(f"{option}= of {name}", traits.get(option, False), bool)
    checked(f"destination= of {name}", traits.get("destination"), str | None)
    kinds = harmless if isinstance(harmless := traits.get("harmless", ()), tuple) else (harmless,)
    if not all(isinstance(kind, type) and issubclass(kind, Exception) for kind in kinds):
        raise UsageError(
            f"harmless= of {name} takes an exception class, or a tuple of them, as `except` does."
        )
    timeout = checked(f"The timeout of {name}", traits.get("timeout"), float | None)
    if timeout is not None and not timeout > 0:
        raise UsageError(f"The timeout of {name} must be a positive number of seconds, not {timeout!r}.")


def _closed(schema: Schema) -> Schema:
    """Unknown arguments are refused unless the schema itself says what to do with them."""
    if "additionalProperties" in schema or "unevaluatedProperties" in schema:
        return schema
    parts = alternatives(schema, [schema, schema.get("then"), schema.get("else")])
    elsewhere: dict[str, list[Any]] = {}
    for part in parts:
        if part is not schema and (part.get("additionalProperties") or "patternProperties" in part):
            return schema
        for name, body in part.get("properties", {}).items():
            if name not in schema["properties"]:
                elsewhere.setdefault(name, []).append(body)
    lifted = {
        name: bodies[0] if len(bodies) == 1 else {"anyOf": bodies} for name, bodies in elsewhere.items()
    }
    return schema | {"properties": schema["properties"] | lifted, "additionalProperties": False}


def _signature(function: Callable[..., Any]) -> inspect.Signature:
    return inspect.signature(function, annotation_format=annotationlib.Format.FORWARDREF)


def _taking_context[R](function: Callable[..., R]) -> Callable[[dict[str, Any], Context], R]:
    """A callback takes `(arguments)`, or `(arguments, context)` if it needs a second parameter."""
    try:
        _signature(function).bind(None)
    except TypeError:
        return function
    except ValueError:  # Some built-in functions have no signature.
        pass
    return lambda arguments, _: function(arguments)
