"""The operations of an OpenAPI document as tools."""

import logging
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from yarl import URL

from tukang.confidential import Secrets, holds_secrets, keep_secret, protect
from tukang.core.context import Context
from tukang.core.limits import RISKS
from tukang.errors import ToolError, UsageError
from tukang.interop.openapi.call import ExactValidator, send
from tukang.interop.openapi.document import MAX_BYTES, check_version, follow, parse
from tukang.interop.openapi.operation import HEADER_NAME, Operation
from tukang.interop.openapi.schemas import Schemas, brief
from tukang.interop.openapi.styles import CONTROL
from tukang.interop.openapi.token import Token, TokenSource
from tukang.interop.user_files import decoded, read_text
from tukang.messages import Definition
from tukang.support.threads import wait_for
from tukang.support.urls import http_url
from tukang.toolkit.web.http import Route, deadline, read_body, request
from tukang.tools.registry import RemoteTool
from tukang.tools.tool import AnyTool, Risk, Traits

_RISKS: dict[str, Risk] = {
    "GET": "low",
    "HEAD": "low",
    "OPTIONS": "low",
    "QUERY": "low",
    "POST": "high",
    "PUT": "high",
    "PATCH": "high",
    "DELETE": "critical",
}
# Removing a version such as 2024-06-20 from results would garble their dates.
_NOT_SECRET = re.compile(r"(?i)accept.*|content-type|user-agent|.*(version|format|language|locale)")


class _Entry(NamedTuple):
    name: str
    method: str
    path: str
    spec: dict[str, Any]


class OpenAPI:
    """An HTTP API as a toolset. docs/openapi.md describes each option."""

    secrets: Secrets

    @holds_secrets
    def __init__(
        self,
        document: str | os.PathLike[str] | dict[str, Any],
        *,
        base_url: str | None = None,
        operations: Sequence[str] = ("GET *",),
        headers: Mapping[str, str] | None = None,
        query: Mapping[str, str] | None = None,
        token: TokenSource | None = None,
        proxy: str | None = None,
        prefix: str = "",
        risk: Mapping[str, Risk] | None = None,
        idempotent: Sequence[str] = (),
        timeout: float = 30,
    ) -> None:
        self._route, self._prefix = Route.of(timeout, proxy), prefix
        self._base = None if base_url is None else http_url(base_url, "base_url")
        self._operations = _patterns("operations", operations)
        self._idempotent = _patterns("idempotent", idempotent)
        self._headers, self._query = _credentials("headers", headers), _credentials("query", query)
        self._token = None if token is None else Token(token, self.secrets, timeout)
        if token and "authorization" in map(str.lower, self._headers):
            raise UsageError("Give either token, or Authorization in headers.")
        self._risk = _texts("risk", risk)
        if unknown := set(self._risk.values()) - set(RISKS):
            raise UsageError(f"A risk must be one of {', '.join(RISKS)}, not {min(unknown)!r}.")
        self._address: URL | None = None
        self._tools: list[AnyTool] = []
        if isinstance(document, dict):
            self._load(document, "The document")
        elif isinstance(document, str) and "://" in document:
            self._address = http_url(document, "The document's address")
        else:
            self._load(parse(read_text(document, MAX_BYTES), str(document)), str(document))
            if (self._headers or self._query or token) and not self._base:
                protect(document)  # It says where the credentials are sent.

    def tools(self) -> list[AnyTool]:
        if not self._tools and self._address:
            source = f"The document at {self._address.host}"
            data = wait_for(self._fetch(self._address, source))
            self._load(parse(decoded(data, source), source), source)
        return list(self._tools)

    async def _fetch(self, url: URL, source: str) -> bytes:
        is_the_api = self._base is None or _origin(self._base) == _origin(url)
        options: dict[str, Any] = {"proxy": self._route.proxy}
        try:
            if is_the_api:
                options |= {"headers": await self._own_headers(), "params": self._query}
            async with (
                deadline(self._route.seconds, source),
                request("GET", url, public_only=False, **options) as response,
            ):
                if response.status != 200:
                    advice = "Give its final address." if 300 <= response.status < 400 else ""
                    raise ToolError(f"HTTP {response.status}. {advice}".strip())
                return await read_body(response, MAX_BYTES)
        except ToolError as error:
            raise UsageError(f"{source} cannot be fetched: {error}") from None

    async def _own_headers(self) -> dict[str, str]:
        return self._headers | (await self._token.header() if self._token else {})

    def _load(self, document: Any, source: str) -> None:
        check_version(document, source)
        with _blaming(source):
            entries = _entries(document)
            hidden = {("header", name.lower()) for name in self._headers} | set(_key_places(document))
        hidden |= {("query", name.lower()) for name in [*self._query, *(self._base or URL()).query]}
        chosen = _matching("operations", self._operations, entries)
        entries = {key: entry for key, entry in entries.items() if key in chosen}
        repeatable = _matching("idempotent", self._idempotent, entries)
        risks: dict[str, Any] = {
            key: level
            for level in RISKS  # The highest comes last, and wins.
            for key in _matching("risk", [p for p, each in self._risk.items() if each == level], entries)
        }
        schemas, tools, problems = Schemas(document), [], []
        for key, entry in entries.items():
            with _blaming(source):
                base = self._base or self._server(document, entry.spec)
            try:
                with _blaming(key):
                    operation = Operation(document, schemas, entry.path, entry.spec, hidden)
            except UsageError as error:
                if chosen[key]:
                    raise
                problems.append(str(error))
                continue
            risk = risks.get(key, _RISKS.get(entry.method, "critical"))
            tools.append(self._tool(entry, operation, base, {"risk": risk, "idempotent": key in repeatable}))
        if not tools:
            raise UsageError(problems[0] if problems else "operations must name at least one operation.")
        for problem in problems:
            logging.getLogger("tukang").warning("%s It is left out.", problem)
        self._tools = tools

    def _server(self, document: dict[str, Any], spec: dict[str, Any]) -> URL:
        """A fetched document cannot lead away from its own origin, nor an operation from its document's."""
        home = self._address or URL()
        main = home.join(_first_server(document))
        url = home.join(_first_server(spec)) if spec.get("servers") else main
        if url.scheme not in ("http", "https") or not url.host:
            raise UsageError("it names no full address for its server. Give base_url")
        if _origin(url) != _origin(self._address or main):
            raise UsageError(
                f"it points to another server, {url.origin()}. To accept that, give it as base_url"
            )
        return url

    @holds_secrets
    def _tool(self, entry: _Entry, operation: Operation, base: URL, traits: Traits) -> AnyTool:
        def check(arguments: dict[str, Any]) -> dict[str, Any]:
            operation.request(arguments)
            return arguments

        async def call(arguments: dict[str, Any], context: Context, changes: bool) -> str:
            path, query, headers, body = operation.request(arguments)
            query += filter(None, [base.extend_query(self._query).raw_query_string])
            address = f"{str(base.with_query(None).with_fragment(None)).rstrip('/')}{path}?{'&'.join(query)}"
            if context.idempotency_key and (changes or _RISKS.get(entry.method) != "low"):
                headers |= dict.fromkeys(operation.key_headers, context.idempotency_key)
            url = URL(address.removesuffix("?"), encoded=True)
            headers |= await self._own_headers()
            return await send(entry.method, url, headers, body, self._route, changes)

        name = f"{self._prefix}{entry.name}"
        texts = [brief(entry.spec.get(field), 600) for field in ("summary", "description")]
        description = "\n".join(dict.fromkeys(filter(None, [*texts, f"{entry.method} {entry.path}"])))
        traits |= {"untrusted": True, "outward": True, "resolve": check}
        traits |= {"timeout": self._route.seconds * (2 if self._token else 1) + 5, "resource": _origin(base)}
        definition = Definition(name, description, operation.schema)
        validator = ExactValidator(name, operation.schema)
        return RemoteTool(definition, call, validator, lambda bound, *given: bound(*given), traits)


@contextmanager
def _blaming(what: str) -> Iterator[None]:
    """Any part of a document can be missing, or of the wrong type."""
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{what} cannot be used: {error}.") from None
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
        cause = f"the field {error} is missing" if isinstance(error, KeyError) else error
        raise UsageError(f"{what} is not valid OpenAPI: {cause}.") from None


def _patterns(option: str, patterns: Sequence[str]) -> list[str]:
    if not isinstance(patterns, list | tuple) or not all(isinstance(each, str) for each in patterns):
        raise UsageError(f'{option} must be a list, such as ["getPayment", "POST /payments", "GET *"].')
    return list(patterns)


def _texts(option: str, given: Mapping[str, str] | None) -> dict[str, str]:
    given = given or {}
    if not isinstance(given, Mapping) or not all(isinstance(x, str) for x in (*given, *given.values())):
        raise UsageError(f"{option} must map text to text.")
    return dict(given)


def _credentials(option: str, given: Mapping[str, str] | None) -> dict[str, str]:
    given = _texts(option, given)
    for name, value in given.items():
        if CONTROL.search(value) or (option == "headers" and not HEADER_NAME.fullmatch(name)):
            raise UsageError(f"{name!r} in {option} has a bad name, or a line break in its value.")
        if not _NOT_SECRET.fullmatch(name):
            # Also the token after "Bearer", and the value of each cookie.
            for secret in (value, value.rpartition(" ")[2], *re.findall(r"=([^;]+)", value)):
                keep_secret(secret)
    return given


def _key_places(document: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for each in ((document.get("components") or {}).get("securitySchemes") or {}).values():
        if (scheme := follow(document, each)).get("type") == "apiKey":
            yield scheme["in"], scheme["name"].lower()


def _origin(url: URL) -> tuple[str, str | None, int | None]:
    return url.scheme, url.host, url.port


def _first_server(holder: dict[str, Any]) -> URL:
    server = (holder.get("servers") or [{"url": "/"}])[0]
    return URL(re.sub(r"\{(.+?)\}", lambda slot: str(server["variables"][slot[1]]["default"]), server["url"]))


def _entries(document: dict[str, Any]) -> dict[str, _Entry]:
    """Every operation, by "METHOD /path". Names do not depend on which ones are selected."""
    entries = {}
    taken: Counter[str] = Counter()
    for path, listed in (document.get("paths") or {}).items():
        item = {} if path.startswith("x-") else follow(document, listed) or {}
        usual = {key: item[key] for key in item if key.upper() in _RISKS}
        for method, described in (usual | (item.get("additionalOperations") or {})).items():
            if not HEADER_NAME.fullmatch(method) or method.upper() in ("CONNECT", "TRACE"):
                continue  # These open a tunnel, or echo the credentials.
            spec = {"servers": item.get("servers"), **described}
            spec["parameters"] = [*(item.get("parameters") or ()), *(spec.get("parameters") or ())]
            name = re.sub(r"[^A-Za-z0-9_-]+", "_", str(spec.get("operationId") or "")).strip("_-")
            name = stem = (name or "_".join([method, *re.findall(r"[A-Za-z0-9]+", path)]))[:96]
            while name in taken:
                taken[stem] += 1
                name = f"{stem}_{taken[stem]}"
            taken[name] = 1
            entries[f"{method.upper()} {path}"] = _Entry(name, method.upper(), path, spec)
    return entries


def _matching(option: str, patterns: Iterable[str], entries: dict[str, _Entry]) -> dict[str, bool]:
    """The keys of the entries that match, and whether each was named in full."""
    labels: dict[str, list[str]] = {}
    for key, entry in entries.items() if patterns else ():
        for label in {key, entry.name, str(entry.spec.get("operationId") or key)}:
            labels.setdefault(label, []).append(key)
    found: dict[str, bool] = {}
    for pattern in patterns:
        matches = [pattern] if pattern in labels else [each for each in labels if fnmatchcase(each, pattern)]
        if not matches:
            among = "operation" if option == "operations" else "selected operation"
            near = "".join(f" Did you mean {each!r}?" for each in get_close_matches(pattern, labels, 1))
            raise UsageError(f"{pattern!r} in {option} matches no {among}.{near}")
        for key in (key for label in matches for key in labels[label]):
            found[key] = found.get(key) or pattern in labels
    return found
