import copy
import functools
import hashlib
import inspect
import re
from collections.abc import Awaitable, Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, Literal, Protocol, Self, TypedDict, Unpack, cast, overload

import msgspec

from tukang.confidential.known import Secrets, holder
from tukang.core.context import Context, signature_of, taking_context
from tukang.core.limits import RISKS, Rate
from tukang.errors import UsageError
from tukang.messages import Definition, Document, Image
from tukang.support.options import checked, names
from tukang.support.schemas import Schema, alternatives
from tukang.support.slots import Slots
from tukang.support.threads import awaited
from tukang.tools.keys import key_maker
from tukang.tools.validation import Validator
lazy from tukang.tools.signature import Signature

Risk = Literal["low", "medium", "high", "critical"]
FOR_EVER = 1e9
"""As the timeout of a tool that only waits for its children, which have their own."""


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
    allowed: Callable[..., object]
    untrusted: bool
    computed: bool
    outward: bool
    destination: str
    idempotent: bool
    harmless: type[Exception] | tuple[type[Exception], ...]
    serial: bool
    resource: Hashable
    resolve: Callable[..., dict[str, Any] | Awaitable[dict[str, Any]]]
    preview: Callable[..., Preview]
    state: Callable[[dict[str, Any]], str]
    once: str | Callable[[dict[str, Any]], object]
    once_for: float
    reconcile: Callable[..., object]
    reconcile_after: float
    undo: Callable[[dict[str, Any], Any, Context], object]
    retries: int
    concurrency: int
    former_names: Sequence[str]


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
    documents: Sequence[Document] = ()


class Needing[Deps]:
    """A Tool as a type checker matches it with an agent."""

    if TYPE_CHECKING:
        __sizeof__: None  # type: ignore[assignment]  # Sets it apart from other callables: see ToolSource.

        def takes(self, deps: Deps) -> None:
            """So that a tool which needs less fits an agent which has more."""


class Tool[**P, R, Deps = Any](Needing[Deps]):
    """A function that a model may call. Make one with `@tool` or `Tool.from_schema`."""

    def __init__(
        self,
        definition: Definition,
        function: Callable[P, R],
        validator: Validator,
        invoke: Callable[[Callable[P, R], dict[str, Any], Context], R],
        traits: Traits,
    ) -> None:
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
        self.needs_instance = self.hands_over = False
        self.takes_context = True
        self.children: dict[str, AnyTool] = {}
        """The tools that only this one's calls can call, if it has such."""
        self._take(traits)

    def _take(self, traits: Traits) -> None:
        _check(self.name, traits)
        self.traits = traits
        self.declares_risk = "risk" in traits
        self.risk: Risk = traits.get("risk", "medium")
        self.timeout = float(timeout) if (timeout := traits.get("timeout")) else None
        self.rate = Rate.parse(rate) if (rate := traits.get("rate_limit")) else None
        self.allowed = (allowed := traits.get("allowed")) and taking_context(allowed)
        self.untrusted = traits.get("untrusted", False)
        self.computed = traits.get("computed", False)
        self.outward = traits.get("outward", False)
        self.destination = traits.get("destination")
        self.repeatable = traits.get("idempotent", False) or self.risk == "low"
        self.serial = traits.get("serial", False) or self.risk in ("high", "critical")
        self.harmless = traits.get("harmless", ())
        self.state = traits.get("state")
        self.resource = traits.get("resource")
        self.resolve = (resolve := traits.get("resolve")) and taking_context(resolve)
        self.preview = (preview := traits.get("preview")) and taking_context(preview)
        self.once = (
            None if (once := traits.get("once")) is None else key_maker(self.name, once, self.parameters)
        )
        self.once_for = traits.get("once_for")
        self.reconcile = (reconcile := traits.get("reconcile")) and taking_context(reconcile)
        self.reconcile_after = traits.get("reconcile_after", 1.0)
        self.undo = traits.get("undo")
        self.retries = traits.get("retries", 0)
        self.slots = Slots(count) if (count := traits.get("concurrency")) else None
        self.former_names = names(f"former_names= of {self.name}", traits.get("former_names", ()))

    def with_options(self, **traits: Unpack[Traits]) -> Self:
        """A copy with some options changed, such as for a tool of a toolset or an MCP server."""
        changed = copy.copy(self)
        changed._take(self.traits | traits | _both_guards(self, traits))
        vars(changed).pop("digest", None)
        changed.slots = changed.slots if "concurrency" in traits else self.slots
        return changed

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
        call = taking_context(function)
        if call is function and set(signature_of(function).parameters) <= set(schema["properties"]):
            raise UsageError(f"The function of {name} gets its arguments as one dict, not by name.")
        made: Tool[..., T] = Tool(
            Definition(name, description, schema),
            function,
            Validator(name, schema),
            lambda _, values, context: call(values, context),
            traits,
        )
        made.takes_context = call is function
        return made

    @functools.cached_property
    def digest(self) -> str:
        """Changes with the definition, which voids approvals given for the old one."""
        return self.digest_as(self.name)

    def is_defined_as(self, digest: str) -> bool:
        """Whether a digest is this tool's, under its name or a former one."""
        return digest == self.digest or digest in map(self.digest_as, self.former_names)

    def digest_as(self, name: str) -> str:
        """As it was under a former name, if nothing else has changed."""
        definition = Definition(name, self.description, self.parameters)
        return hashlib.sha256(msgspec.json.encode((definition, self.risk), order="sorted")).hexdigest()[:32]

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        """Calls the plain function, with no checks."""
        self.secrets.lend()
        return self.function(*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Self | Tool[..., R, Deps]:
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

    def tools(self) -> Sequence[AnyTool]:
        """The tools to offer the model."""
        ...


class _WithContext[**P, R, Deps](Protocol):
    """Both at once, since Concatenate would forget the name of the first parameter."""

    @overload
    def __call__(self, context: Context[Deps], /, *args: Any, **kwargs: Any) -> Any: ...
    @overload
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R: ...


class _Decorator(Protocol):
    @overload
    def __call__[**P, R, Deps](self, function: _WithContext[P, R, Deps], /) -> Tool[P, R, Deps]: ...
    @overload
    def __call__[**P, R](self, function: Callable[P, R], /) -> Tool[P, R, object]: ...


@overload
def tool[**P, R, Deps](
    function: _WithContext[P, R, Deps], /, **options: Unpack[Options]
) -> Tool[P, R, Deps]: ...
@overload
def tool[**P, R](function: Callable[P, R], /, **options: Unpack[Options]) -> Tool[P, R, object]: ...
@overload
def tool(**options: Unpack[Options]) -> _Decorator: ...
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
    validator = signature.validator(name)
    made: AnyTool = Tool(definition, function, validator, signature.call, options)  # type: ignore[arg-type]
    made.needs_instance, made.takes_context = signature.needs_instance, signature.takes_context
    return made


def _both_guards(tool: AnyTool, added: Traits) -> Traits:
    """A guard that is added does not take the place of the tool's own."""
    both = Traits()
    if (own_resolve := tool.resolve) and (more := added.get("resolve")) and callable(more):

        async def resolve(arguments: dict[str, Any], context: Context) -> dict[str, Any]:
            own = await awaited(own_resolve(arguments, context), FOR_EVER)
            return dict(await awaited(taking_context(more)(arguments | own, context), FOR_EVER) | own)

        both["resolve"] = resolve
    if (own_allowed := tool.allowed) and (also := added.get("allowed")) and callable(also):

        async def allowed(arguments: dict[str, Any], context: Context) -> object:
            is_allowed = await awaited(own_allowed(arguments, context), FOR_EVER)
            return is_allowed and await awaited(taking_context(also)(arguments, context), FOR_EVER)

        both["allowed"] = allowed
    return both


def _check(name: str, traits: Traits) -> None:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}", name):
        raise UsageError(f"{name!r} cannot name a tool. Use up to 128 ASCII letters, digits, _, - and dots.")
    if unknown := traits.keys() - Traits.__optional_keys__:
        known = ", ".join(Traits.__annotations__)
        raise UsageError(f"{name} has an unknown option {min(unknown)!r}. The options: {known}.")
    if traits.get("risk", "low") not in RISKS:
        raise UsageError(f"The risk of {name} must be one of {', '.join(RISKS)}, not {traits['risk']!r}.")
    _check_functions(name, traits)
    for option in ("untrusted", "computed", "outward", "idempotent", "serial"):
        checked(f"{option}= of {name}", traits.get(option, False), bool)
    checked(f"destination= of {name}", traits.get("destination"), str | None)
    kinds = harmless if isinstance(harmless := traits.get("harmless", ()), tuple) else (harmless,)
    if not all(isinstance(kind, type) and issubclass(kind, Exception) for kind in kinds):
        raise UsageError(
            f"harmless= of {name} takes an exception class, or a tuple of them, as `except` does."
        )
    _check_numbers(name, traits)
    if traits.get("risk") == "low" and (changing := traits.keys() & {"once", "reconcile", "undo"}):
        raise UsageError(f"{min(changing)}= is for a tool that changes something, but {name} is low-risk.")
    if "once_for" in traits and "once" not in traits:
        raise UsageError(f"once_for= of {name} needs once=.")


def _check_functions(name: str, traits: Traits) -> None:
    for option in ("allowed", "resolve", "reconcile", "undo", "preview", "state", "once"):
        if (given := traits.get(option)) is None or (option == "once" and isinstance(given, str)):
            continue
        is_plain = option in ("preview", "state", "once")
        if not callable(given) or (is_plain and inspect.iscoroutinefunction(given)):
            raise UsageError(f"{option}= of {name} must be a {'plain ' * is_plain}function, not {given!r}.")
    try:
        if undo := traits.get("undo"):
            signature_of(undo).bind(None, None, None)
    except TypeError:
        raise UsageError(f"undo= of {name} must take (arguments, result, context).") from None


def _check_numbers(name: str, traits: Traits) -> None:
    timeout = checked(f"The timeout of {name}", traits.get("timeout"), float | None)
    if timeout is not None and not timeout > 0:
        raise UsageError(f"The timeout of {name} must be a positive number of seconds, not {timeout!r}.")
    kinds = {
        "once_for": (float, 1e-3),
        "reconcile_after": (float, 0),
        "retries": (int, 0),
        "concurrency": (int, 1),
    }
    for option in kinds.keys() & traits.keys():
        value, (kind, least) = traits.get(option), kinds[option]
        if type(value) not in (int, kind) or not least <= cast(float, value) < 1e12:
            what = "a whole number" if kind is int else "a number of seconds"
            raise UsageError(f"{option}= of {name} must be {what}, from {least} up, not {value!r}.")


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
    lists = [part["required"] for part in parts if isinstance(part.get("required"), list)]
    for name in (name for each in lists for name in each if name not in schema["properties"]):
        lifted.setdefault(name, {})  # A union can name its keys nowhere else.
    return schema | {"properties": schema["properties"] | lifted, "additionalProperties": False}
