"""One operation: the flat arguments that a model sees, and the request that they make."""

import re
from collections.abc import Callable, Iterator, Set
from decimal import Decimal
from typing import Any, NamedTuple
from urllib.parse import quote

import msgspec

from tukang.errors import ToolError, UsageError
from tukang.interop.openapi_document import follow
from tukang.interop.openapi_schemas import Schemas, brief, without_null
from tukang.schemas import Schema

encode_json = msgspec.json.Encoder(decimal_format="number").encode

_FORM = "application/x-www-form-urlencoded"
_JSON = re.compile(r"application/([\w.-]+\+)?json")
_SLOT = re.compile(r"\{([^{}]+)\}")
# These steer the request itself, so a model never sets them.
_OWN_HEADER = re.compile(
    r"(?i)accept(-encoding)?|(proxy-)?authorization|connection|content-(type|length|encoding)|cookie|expect"
    r"|host|te|transfer-encoding|upgrade|(x-)?forwarded.*|x-(http-)?method(-override)?|x-(original|rewrite)-url"
)
_KEY_HEADER = re.compile(r"(?i)(x-)?idempotency[-_]?key")
HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_SEPARATORS = {"spaceDelimited": "%20", "pipeDelimited": "%7C"}


class Field(NamedTuple):
    place: str
    name: str
    style: str = ""
    explode: bool = True


class Request(NamedTuple):
    path: str
    query: list[str]
    headers: dict[str, str]
    body: bytes | None


_WHOLE_BODY = Field("body", "")


class Operation:
    """`hidden` holds the place and lower-case name of each parameter that a credential fills."""

    def __init__(
        self,
        document: dict[str, Any],
        schemas: Schemas,
        path: str,
        spec: dict[str, Any],
        hidden: Set[tuple[str, str]],
    ) -> None:
        self._path = path.partition("#")[0]
        if not path.startswith("/") or "?" in self._path or {".", ".."} & set(self._path.split("/")):
            raise UsageError("its path must start with / and hold no ? or ..")
        self._hidden = hidden
        self._fields: dict[str, Field] = {}
        self._media, self._needs_body = "", False
        self._encodings: dict[str, Any] = {}
        self.key_headers = ["Idempotency-Key"]
        self.schema: Schema = {"type": "object", "properties": {}, "additionalProperties": False}
        listed = (follow(document, each) for each in spec["parameters"])
        declared = {(each["in"], str(each["name"])): each for each in listed}
        for name in dict.fromkeys(_SLOT.findall(self._path)):
            slot = declared.get(("path", name), {"schema": {"type": "string"}})
            self._add_parameter("path", name, slot | {"required": True}, schemas)
        for (place, name), parameter in declared.items():
            if place == "header" and _KEY_HEADER.fullmatch(name):
                self.key_headers += [name] * (name.lower() != "idempotency-key")
            elif place != "path" and not self._is_hidden(place, name):
                self._add_parameter(place, name, parameter, schemas)
        if body := follow(document, spec.get("requestBody")):
            self._add_body(body, schemas)

    def _is_hidden(self, place: str, name: str) -> bool:
        if place == "header" and _OWN_HEADER.fullmatch(name):
            return True
        return (place, name.lower()) in self._hidden or (
            place == "cookie" and ("header", "cookie") in self._hidden
        )

    def _add(self, field: Field, schema: Schema, required: bool) -> None:
        name = re.sub(r"[^A-Za-z0-9_.-]+", "_", field.name).strip("_")[:56] or field.place
        while name in self._fields:
            name = f"{field.place}_{name}"
        self._fields[name] = field
        self.schema["properties"][name] = schema
        if required:
            self.schema.setdefault("required", []).append(name)

    def _add_parameter(self, place: str, name: str, parameter: dict[str, Any], schemas: Schemas) -> None:
        if place not in ("path", "query", "header", "cookie"):
            raise UsageError(f"its parameter {name} is in {place!r}, which OpenAPI 3 does not have")
        if place in ("header", "cookie") and not HEADER_NAME.fullmatch(name):
            raise UsageError(f"{name!r} cannot name a {place}")
        holder = parameter
        style = parameter.get("style", "form" if place in ("query", "cookie") else "simple")
        for media, content in parameter.get("content", {}).items():
            holder, style = content, "json" if "json" in media else style
        schema = without_null(schemas.convert(holder.get("schema", {})))
        if parameter.get("description"):
            schema["description"] = brief(parameter["description"], 300)
        field = Field(place, name, style, parameter.get("explode", style == "form"))
        self._add(field, schema, parameter.get("required") is True)

    def _add_body(self, body: dict[str, Any], schemas: Schemas) -> None:
        content = {media.partition(";")[0].strip().lower(): each for media, each in body["content"].items()}
        content = {"application/json": content["*/*"]} | content if "*/*" in content else content
        self._needs_body = body.get("required") is True
        if not (usable := [*filter(_JSON.fullmatch, content), *({_FORM} & content.keys())]):
            if self._needs_body:
                raise UsageError(f"its body is {' or '.join(content)}, and only JSON and forms are sent")
            return
        self._media = usable[0]
        described = content[self._media] or {}
        self._encodings = described.get("encoding", {})
        schema = schemas.convert(described.get("schema", {}))
        members, required = schema.get("properties", {}), schema.get("required", ())
        # Only where the flat arguments can say all that the body's schema does.
        says_more = schema.get("additionalProperties") or schema.keys() & {"anyOf", "allOf"}
        if members and not says_more and set(required) <= (members.keys() if self._needs_body else set()):
            for name, member in members.items():
                self._add(Field("body", name, "member"), member, name in required)
        else:
            self._add(_WHOLE_BODY, schema, self._needs_body)

    def request(self, arguments: dict[str, Any]) -> Request:
        """Raises a ToolError for a value that could not stay a value."""
        given = {field: arguments[name] for name, field in self._fields.items() if name in arguments}
        places: dict[str, dict[Field, Any]] = {"path": {}, "query": {}, "header": {}, "cookie": {}}
        for field, value in given.items():
            if field.place != "body" and value is not None:
                places[field.place][field] = _text(value, as_json=True) if field.style == "json" else value
        headers = {field.name: _header(field, value) for field, value in places["header"].items()}
        if cookies := self._pairs(places["cookie"]):
            headers["Cookie"] = "; ".join(cookies)
        if (body := self._body(given)) is not None:
            headers["Content-Type"] = self._media
        return Request(self._filled_path(places["path"]), self._pairs(places["query"]), headers, body)

    def _filled_path(self, values: dict[Field, Any]) -> str:
        texts = {field.name: _path_value(field, value) for field, value in values.items()}
        parts = _SLOT.split(self._path)
        parts[::2] = [quote(part, safe="/:@!$&'()*+,;=%") for part in parts[::2]]
        parts[1::2] = [texts.get(name, "") for name in parts[1::2]]
        if "" in parts[1::2] or {".", ".."} & set("".join(parts).split("/")):
            raise ToolError('A value in the path cannot be empty, "." or "..".', "Give the plain id.")
        return "".join(parts)

    def _pairs(self, values: dict[Field, Any]) -> list[str]:
        pairs = []
        for field, value in values.items():
            for name, text in _form_pairs(field, value):
                # An object's keys become names, and must not pose as another parameter.
                if name != field.name and self._is_taken(field.place, name):
                    raise ToolError(f"{field.name or 'body'} cannot have the key {name!r}.", "Leave it out.")
                pairs.append(f"{_quoted(name)}={text}")
        return pairs

    def _is_taken(self, place: str, name: str) -> bool:
        names = {field.name.lower() for field in self._fields.values() if field.place == place}
        return name.lower() in names or self._is_hidden(place, name)

    def _body(self, given: dict[Field, Any]) -> bytes | None:
        members = {field.name: value for field, value in given.items() if field.style == "member"}
        if not (members or self._needs_body or _WHOLE_BODY in given):
            return None
        body = given.get(_WHOLE_BODY, members)
        if self._media != _FORM:
            return encode_json(body)
        if not isinstance(body, dict):
            raise ToolError("body must be an object.")
        fields = {}
        for name, value in body.items():
            encoding = self._encodings.get(name, {})
            style = encoding.get("style", "form")
            if value is not None:
                field = Field("body", name, style, encoding.get("explode", style == "form"))
                as_json = "json" in encoding.get("contentType", "")
                fields[field] = _text(value, as_json) if as_json else value
        return "&".join(self._pairs(fields)).encode()


def _text(value: Any, as_json: bool = False) -> str:
    if isinstance(value, str) and not as_json:
        return value
    if isinstance(value, Decimal) and abs(value.adjusted()) < 100:
        return f"{value:f}"
    return encode_json(value).decode()


def _quoted(value: Any) -> str:
    return quote(_text(value), safe="")


def _items(value: Any, explode: bool, spell: Callable[[Any], str]) -> list[str]:
    if not isinstance(value, dict):
        return [spell(item) for item in (value if isinstance(value, list) else [value])]
    if explode:
        return [f"{spell(key)}={spell(item)}" for key, item in value.items()]
    return [spell(part) for pair in value.items() for part in pair]


def _header(field: Field, value: Any) -> str:
    text = ",".join(_items(value, field.explode, _text))
    if CONTROL.search(text):
        raise ToolError(f"{field.name} cannot hold a line break or another control character.")
    return text


def _path_value(field: Field, value: Any) -> str:
    items = _items(value, field.explode, _quoted)
    # Many servers decode these before they route.
    if any(re.search(r"%(2F|5C|[01].|7F)", item) for item in items):
        raise ToolError(f"{field.name} cannot hold a slash or a control character.", "Give the plain id.")
    if field.style == "label":
        return "." + ("." if field.explode else ",").join(items)
    if field.style != "matrix":
        return ",".join(items)
    lead = ";" if field.explode and isinstance(value, dict) else f";{_quoted(field.name)}="
    return lead + (lead if field.explode else ",").join(items)


def _form_pairs(field: Field, value: Any) -> Iterator[tuple[str, str]]:
    """Plain names, and encoded values."""
    if field.style == "deepObject":
        yield from _deep_pairs(field.name, value)
    elif field.explode and isinstance(value, dict):
        yield from ((key, _quoted(item)) for key, item in value.items() if item is not None)
    elif field.explode:
        yield from ((field.name, item) for item in _items(value, True, _quoted))
    else:
        yield field.name, _SEPARATORS.get(field.style, ",").join(_items(value, False, _quoted))


def _deep_pairs(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if re.search(r"[][]", str(key)):
                raise ToolError(f"A key of {name} cannot hold a square bracket.")
            yield from _deep_pairs(f"{name}[{key}]", item)
    elif value is not None:
        yield name, _quoted(value)
