"""One operation: the flat arguments that a model sees, and the request that they make."""

import re
from collections import defaultdict
from collections.abc import Set
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from tukang.errors import ToolError, UsageError
from tukang.interop.openapi import multipart
from tukang.interop.openapi.document import follow
from tukang.interop.openapi.multipart import MULTIPART
from tukang.interop.openapi.schemas import Schemas, brief, without_null
from tukang.interop.openapi.styles import (
    Field,
    encode_json,
    form_pairs,
    header,
    path_value,
    quoted,
    raw_cookie,
    text_of,
)
from tukang.support.schemas import Schema

_FORM = "application/x-www-form-urlencoded"
_JSON = re.compile(r"application/([\w.-]+\+)?json")
_SLOT = re.compile(r"\{([^{}]+)\}")
# These steer the request itself, so a model never sets them.
_OWN_HEADER = re.compile(
    r"(?i)accept(-encoding)?|(proxy-)?authorization|connection|content-(type|length|encoding)|cookie|expect"
    r"|host|te|transfer-encoding|upgrade|(x-)?forwarded.*|x-(http-)?method(-override)?|x-(original|rewrite)-url"
)
_KEY_HEADER = re.compile(r"(?i)(x-)?idempotency[-_]?key")
_COMPARISONS = {"<=": "lte", ">=": "gte", "!=": "ne", "<>": "ne", "<": "lt", ">": "gt"}
_SIGNIFICANT = re.compile(r"[^\w.\[\] $-]", re.ASCII)
HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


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
        self._document, self._hidden = document, hidden
        self._files: set[str] = set()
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
            elif place == "querystring":
                self._add_query_string(name, parameter, schemas)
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
        name = re.sub("|".join(_COMPARISONS), lambda sign: f" {_COMPARISONS[sign[0]]} ", field.name)
        name = re.sub(r"[^A-Za-z0-9_.-]+", "_", name).strip("_")[:56] or field.place
        if _SIGNIFICANT.search(field.name):
            about = f"The API calls it {brief(field.name, 100)}. {schema.get('description', '')}"
            schema = schema | {"description": about.strip()}
        while name in self._fields:
            name = f"{field.place}_{name}"
        self._fields[name] = field
        self.schema["properties"][name] = schema
        if required:
            self.schema.setdefault("required", []).append(name)

    def _contents(self, holder: dict[str, Any]) -> dict[str, Any]:
        return {
            media.partition(";")[0].strip().lower(): follow(self._document, each) or {}
            for media, each in holder.get("content", {}).items()
        }

    def _add_query_string(self, name: str, parameter: dict[str, Any], schemas: Schemas) -> None:
        """One parameter that describes the whole query."""
        [(media, described)] = self._contents(parameter).items()
        schema, is_required = schemas.convert(described.get("schema", {})), parameter.get("required") is True
        if media != _FORM:
            self._add(Field("querystring", name, "json" if "json" in media else ""), schema, is_required)
        elif not _is_flat(schema, is_required):
            self._add(Field("query", name, "form"), schema | {"type": "object"}, is_required)
        else:
            for key, member in schema["properties"].items():
                if not self._is_hidden("query", key):
                    field = _encoded("query", key, described.get("encoding", {}))
                    self._add(field, without_null(member), key in schema.get("required", ()))

    def _add_parameter(self, place: str, name: str, parameter: dict[str, Any], schemas: Schemas) -> None:
        if place not in ("path", "query", "header", "cookie"):
            raise UsageError(f"its parameter {name} is in {place!r}, which OpenAPI 3 does not have")
        if place in ("header", "cookie") and not HEADER_NAME.fullmatch(name):
            raise UsageError(f"{name!r} cannot name a {place}")
        holder = parameter
        style = parameter.get("style", "form" if place in ("query", "cookie") else "simple")
        for media, content in self._contents(parameter).items():
            holder, style = content, "json" if "json" in media else "content"
        schema = without_null(schemas.convert(holder.get("schema", {})))
        if parameter.get("description"):
            schema["description"] = brief(parameter["description"], 300)
        field = Field(place, name, style, parameter.get("explode", style in ("form", "content", "cookie")))
        self._add(field, schema, parameter.get("required") is True)

    def _add_body(self, body: dict[str, Any], schemas: Schemas) -> None:
        content = self._contents(body)
        content = {"application/json": content["*/*"]} | content if "*/*" in content else content
        self._needs_body = body.get("required") is True
        # A form that is offered both ways can carry its files only as multipart.
        with_files = multipart.with_files(
            schemas.convert(content.get(MULTIPART, {}).get("schema", {})), self._files
        )
        forms = (MULTIPART, _FORM) if self._files else (_FORM, MULTIPART)
        if not (usable := [*filter(_JSON.fullmatch, content), *(each for each in forms if each in content)]):
            if self._needs_body:
                raise UsageError(f"its body is {' or '.join(content)}, and only JSON and forms are sent")
            return
        self._media = usable[0]
        described = content[self._media]
        self._encodings = described.get("encoding", {})
        schema = with_files if self._media == MULTIPART else schemas.convert(described.get("schema", {}))
        if _is_flat(schema, self._needs_body):
            for name, member in schema["properties"].items():
                self._add(Field("body", name, "member"), member, name in schema.get("required", ()))
        else:
            self._add(_WHOLE_BODY, schema, self._needs_body)

    def request(self, arguments: dict[str, Any]) -> Request:
        """Raises a ToolError for a value that could not stay a value."""
        given = {field: arguments[name] for name, field in self._fields.items() if name in arguments}
        places: dict[str, dict[Field, Any]] = defaultdict(dict)
        for field, value in given.items():
            if field.place != "body" and value is not None:
                places[field.place][field] = text_of(value, as_json=True) if field.style == "json" else value
        headers = {field.name: header(field, value) for field, value in places["header"].items()}
        if cookies := self._pairs(places["cookie"]):
            headers["Cookie"] = "; ".join(cookies)
        body = None
        if written := self._body(given):
            headers["Content-Type"], body = written
        query = [*map(quoted, places["querystring"].values()), *self._pairs(places["query"])]
        return Request(self._filled_path(places["path"]), query, headers, body)

    def _filled_path(self, values: dict[Field, Any]) -> str:
        for field, value in values.items():
            if field.style == "matrix" and field.explode and isinstance(value, dict):
                self._refuse_posing(field, value.keys(), {})
        texts = {field.name: path_value(field, value) for field, value in values.items()}
        parts = _SLOT.split(self._path)
        parts[::2] = [quote(part, safe="/:@!$&'()*+,;=%") for part in parts[::2]]
        parts[1::2] = [texts.get(name, "") for name in parts[1::2]]
        if "" in parts[1::2] or {".", ".."} & set("".join(parts).split("/")):
            raise ToolError('A value in the path cannot be empty, "." or "..".', "Give the plain id.")
        return "".join(parts)

    def _pairs(self, values: dict[Field, Any]) -> list[str]:
        pairs = []
        owners = {_as_read(field.name): field for field in values}
        for field, value in values.items():
            written = list(form_pairs(field, value))
            self._refuse_posing(field, {name for name, _ in written} - {field.name}, owners)
            is_raw = field.style == field.place == "cookie"
            pairs += [
                raw_cookie(name, text) if is_raw else f"{quoted(name)}={text}" for name, text in written
            ]
        return pairs

    def _refuse_posing(self, field: Field, names: Set[str], owners: dict[str, Field]) -> None:
        """An object's keys become names, and must not pose as another field. Servers mix query and form."""
        places = {field.place}
        if self._media in (_FORM, MULTIPART) and places <= {"query", "body"}:
            places = {"query", "body"}
        others = {
            each.name for each in self._fields.values() if each.place in places and each[:2] != field[:2]
        }
        others |= {name for place, name in self._hidden if place in places}
        spelled, read = {name.lower() for name in others}, set(map(_as_read, others))
        for name in sorted(names):
            if field.style == "deepObject":  # Its names all start with its own.
                poses = name.lower() in spelled
            else:
                poses = _as_read(name) in read or owners.setdefault(_as_read(name), field) != field
            if poses or not name:
                raise ToolError(f"{field.name} cannot have the key {name!r}.", "Leave it out.")

    def _body(self, given: dict[Field, Any]) -> tuple[str, bytes] | None:
        members = {field.name: value for field, value in given.items() if field.style == "member"}
        if not (members or self._needs_body or _WHOLE_BODY in given):
            return None
        body = given.get(_WHOLE_BODY, members)
        if self._media not in (_FORM, MULTIPART):
            return self._media, encode_json(body)
        if not isinstance(body, dict):
            raise ToolError("body must be an object.")
        fields, parts = {}, list[bytes]()
        for name, value in body.items():
            if value is None:
                continue
            field = _encoded("body", name, self._encodings)
            if self._media == MULTIPART and field.style in ("content", "json"):
                media = self._encodings.get(name, {}).get("contentType", "")
                parts += multipart.parts(name, value, media, name in self._files)
            else:
                fields[field] = text_of(value, as_json=True) if field.style == "json" else value
        if self._media == _FORM:
            return _FORM, "&".join(self._pairs(fields)).encode()
        for pair in self._pairs(fields):
            name, text = map(unquote, pair.split("="))
            parts += multipart.parts(name, text)
        return multipart.joined(parts)


def _is_flat(schema: Schema, is_required: bool) -> bool:
    """Whether an argument for each property can say all that the schema does."""
    members = schema.get("properties", {})
    if not members or schema.get("additionalProperties") or schema.keys() & {"anyOf", "allOf"}:
        return False
    return set(schema.get("required", ())) <= (members.keys() if is_required else set())


def _encoded(place: str, name: str, encodings: dict[str, Any]) -> Field:
    encoding = encodings.get(name, {})
    if "json" in encoding.get("contentType", ""):
        return Field(place, name, "json")
    style = encoding.get("style", "form" if encoding.keys() & {"explode", "allowReserved"} else "content")
    return Field(place, name, style, encoding.get("explode", style in ("form", "content")))


def _as_read(name: str) -> str:
    """The field that a name sets in servers that read `a[b]` as a part of `a`, and `a.b` as `a_b`."""
    return re.sub(r"[. ]", "_", name.strip().lstrip("[").partition("[")[0].rstrip("]").lower())
