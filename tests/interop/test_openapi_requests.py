"""What goes over a real socket, and what the model is told of it."""

import asyncio
import email
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

import pytest
from support import error_of, results

from tukang import Agent, Tool, UsageError
from tukang.interop import OpenAPI
from tukang.testing import ScriptedModel, call


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.server.seen.append(self)
        status, body = self.server.reply
        if status == "hang":
            self.rfile.read(1)
        elif status != "drop":
            self.send_response(status)
            for name, value in [("Location", "/elsewhere"), *self.server.extra]:
                self.send_header(name, value)
            self.send_header("Content-Length", len(body) + self.server.missing)
            self.end_headers()
            self.wfile.write(body.encode())

    do_GET = do_POST = do_PUT = do_DELETE = do_QUERY = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as made:
        made.seen, made.reply, made.missing, made.extra = [], (200, "{}"), 0, []
        made.url = f"http://127.0.0.1:{made.server_port}"
        threading.Thread(target=made.serve_forever, args=(0.005,), daemon=True).start()
        yield made
        made.shutdown()


def use(server, arguments=None, spec=(), method="post", path="/x", **options):
    document = {"openapi": "3.0.3", "paths": {path: {method: {"operationId": "op", **dict(spec)}}}}
    api = OpenAPI(document, operations=["op"], **{"base_url": f"{server.url}/v1/"} | options)
    agent = Agent(ScriptedModel(call("op", arguments), "end"), [api])
    run = agent.run_sync("go")
    if run.pending:
        run = agent.resume_sync(run.id, approve=[run.pending[0].id])
    return results(run)[0]


def parameter(place, name="c", **more):
    return {"parameters": [{"in": place, "name": name, "schema": {}, **more}]}


def body(properties, media="application/json", **more):
    return {
        "requestBody": {"required": True, "content": {media: {"schema": {"properties": properties}, **more}}}
    }


LIST, OBJECT = ["a,b", "c"], {"R": 1, "G": True}


@pytest.mark.parametrize(
    "place, style, explode, value, expected",
    [
        ("path", "simple", False, "a?b#c %2e", "/a%3Fb%23c%20%252e"),
        ("path", "simple", False, LIST, "/a%2Cb,c"),
        ("path", "simple", True, OBJECT, "/R=1,G=true"),
        ("path", "label", True, LIST, "/.a%2Cb.c"),
        ("path", "matrix", True, LIST, "/;c=a%2Cb;c=c"),
        ("path", "matrix", False, OBJECT, "/;c=R,1,G,true"),
        ("query", "form", True, "a&b=\r\n/..+é", "/x?c=a%26b%3D%0D%0A%2F..%2B%C3%A9"),
        ("query", "form", True, LIST, "/x?c=a%2Cb&c=c"),
        ("query", "form", False, LIST, "/x?c=a%2Cb,c"),
        ("query", "form", True, OBJECT, "/x?R=1&G=true"),
        ("query", "form", True, 0.00000001, "/x?c=0.00000001"),
        ("query", "form", True, None, "/x"),
        ("query", "spaceDelimited", False, LIST, "/x?c=a%2Cb%20c"),
        ("query", "pipeDelimited", False, LIST, "/x?c=a%2Cb%7Cc"),
        ("query", "deepObject", True, OBJECT, "/x?c%5BR%5D=1&c%5BG%5D=true"),
    ],
)
def test_styles(server, place, style, explode, value, expected):
    path = "/{c}" if place == "path" else "/x"
    use(server, {"c": value}, parameter(place, style=style, explode=explode), "get", path)
    assert server.seen[0].path == f"/v1{expected}"


@pytest.mark.parametrize(
    "place, value",
    [
        *(("path", value) for value in ("..", ".", "", None, [], "a/b", "..\\a", "a\r\nb")),
        ("header", "a\r\nX-Admin: 1"),
        ("query", {"Key": "mine"}),
    ],
)
def test_a_value_that_could_not_stay_one_is_refused(server, place, value):
    path = "/x/{c}" if place == "path" else "/x"
    assert "cannot" in error_of(use(server, {"c": value}, parameter(place), path=path, query={"key": "k"}))
    assert not server.seen


def test_clashing_names_each_reach_their_place(server):
    places = [{"in": place, "name": "id"} for place in ("query", "path", "header", "cookie")]
    arguments = {"id": "p", "query_id": "q", "header_id": "h", "cookie_id": "c; a=1", "body_id": "b"}
    use(server, arguments, {"parameters": places} | body({"id": {}}), path="/{id}")
    [sent] = server.seen
    assert (sent.path, sent.headers["id"], sent.body) == ("/v1/p?id=q", "h", '{"id":"b"}')
    assert sent.headers["Cookie"] == "id=c%3B%20a%3D1" and sent.headers["Idempotency-Key"]


def test_a_form(server):
    spec = body(
        {"a": {}, "m": {}}, "application/x-www-form-urlencoded", encoding={"m": {"style": "deepObject"}}
    )
    use(server, {"a": "1&b=2", "m": {"k": [{"n": 5}]}}, spec)
    assert server.seen[0].body == "a=1%26b%3D2&m%5Bk%5D%5B0%5D%5Bn%5D=5"
    assert server.seen[0].headers["Content-Type"] == "application/x-www-form-urlencoded"


@pytest.mark.parametrize("amount", ["19.99", "12345678901234567.89", "0.10000000000000000001", "9" * 30])
@pytest.mark.parametrize("quote", ["", '"'])
def test_amounts_keep_their_digits_both_ways(server, amount, quote):
    server.reply = 200, f'{{"paid": {amount}, "fee": 1.50, "to": "\\u00e9"}}'
    result = use(server, f'{{"amount": {quote}{amount}{quote}}}', body({"amount": {"type": "number"}}))
    assert server.seen[0].body == f'{{"amount":{amount}}}'
    assert result.content == f'{{"paid":{amount},"fee":1.50,"to":"é"}}' and result.untrusted


@pytest.mark.parametrize(
    "method, status, outcome",
    [
        *((method, "drop", "unknown") for method in ("post", "put", "delete")),
        *(("post", status, "unknown") for status in (500, 502, 504, 303)),
        *(("post", status, "error") for status in (402, 429, 307)),
        *(("get", status, "error") for status in ("drop", 502, 302)),
        ("delete", 204, "ok"),
    ],
)
def test_outcomes_and_nothing_is_sent_twice(server, method, status, outcome):
    server.reply = status, ""
    assert use(server, method=method).outcome == outcome
    assert len(server.seen) == 1


def test_a_timeout_on_a_write_is_unknown(server):
    server.reply = "hang", ""
    assert use(server, timeout=1).outcome == "unknown"


def test_a_success_whose_body_is_cut_is_no_failure(server):
    server.missing = 10
    result = use(server)
    assert result.outcome == "ok" and "HTTP 200" in result.content


def test_a_refused_connection_is_a_plain_failure(server):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert use(server, base_url=f"http://127.0.0.1:{closed.getsockname()[1]}").outcome == "error"


def test_credentials_are_sent_and_never_shown(server):
    server.reply = 401, '"tok_81b2c3d4 or q/key+81b2c3 on 2024-06-20"'
    headers = {"Authorization": "Bearer tok_81b2c3d4", "Api-Version": "2024-06-20"}
    spec = parameter("query", "key", required=True)
    told = error_of(use(server, spec=spec, headers=headers, query={"key": "q/key+81b2c3"}))
    assert server.seen[0].path == "/v1/x?key=q/key%2B81b2c3"
    assert server.seen[0].headers["Authorization"] == "Bearer tok_81b2c3d4"
    assert "81b2c3" not in told and "2024-06-20" in told


@pytest.mark.parametrize("level", ["document", "operation"])
def test_a_fetched_document_cannot_send_credentials_elsewhere(server, level):
    elsewhere = f"http://localhost:{server.server_port}"
    document = {"openapi": "3.1.0", "paths": {"/x": {"get": {}}}}
    (document if level == "document" else document["paths"]["/x"]["get"])["servers"] = [{"url": elsewhere}]
    server.reply = 200, json.dumps(document)
    api = OpenAPI(server.url, headers={"Key": "k"})
    assert not server.seen
    with pytest.raises(UsageError, match="another server"):
        api.tools()
    assert OpenAPI(server.url, headers={"Key": "k"}, base_url=elsewhere).tools()
    assert [each.headers["Key"] for each in server.seen] == ["k", None]


def test_a_write_that_the_model_repeats_after_an_unknown_outcome_keeps_its_key(server):
    server.reply = 504, ""
    document = {"openapi": "3.1.0", "paths": {"/x": {"post": {}}}}
    api = OpenAPI(document, base_url=server.url, operations=["POST /x"])
    agent = Agent(ScriptedModel(call("post_x"), call("post_x"), "end"), [api])
    run = agent.run_sync("go")
    for _ in range(2):
        run = agent.resume_sync(run.id, approve=[run.pending[0].id])
    assert len(server.seen) == 2 and len({each.headers["Idempotency-Key"] for each in server.seen}) == 1


FORM = "application/x-www-form-urlencoded"


def test_an_object_in_a_form_is_json_under_its_own_name(server):
    use(server, {"m": {"admin": True}, "l": [{"a": 1}, "b"]}, body({"m": {}, "l": {}}, FORM))
    assert parse_qs(server.seen[0].body) == {"m": ['{"admin":true}'], "l": ['{"a":1}', "b"]}


@pytest.mark.parametrize(
    "place, options, value",
    [
        *(("header", {}, value) for value in (["a,b"], " a", {"a": "1,b"})),
        ("header", {"explode": True}, {"a=1": 2}),
        ("path", {"style": "label", "explode": True}, [1.5]),
        ("query", {"style": "spaceDelimited"}, ["a b"]),
        ("query", {"style": "pipeDelimited"}, ["a|b"]),
        *(("query", {"style": "deepObject"}, value) for value in ({"": 1}, {"a": []}, {"a": [None]})),
        *(("query", {}, value) for value in ([], {}, [None], {"to_id[]": 1}, {"to.id": 1}, {"shared": 2})),
        ("query", {}, {"amount": 1}),
        ("cookie", {}, {"to_id": 1}),
    ],
)
def test_a_value_that_would_be_read_as_another_is_refused(server, place, options, value):
    spec = parameter(place, **options) | body({"amount": {}}, FORM)
    spec["parameters"] += [{"in": place, "name": name, "schema": {}} for name in ("to_id", "other")]
    arguments = {"c": value} | ({"other": {"shared": 1}} if place == "query" else {})
    assert "cannot" in error_of(use(server, arguments, spec, path="/{c}" if place == "path" else "/x"))
    assert not server.seen


def test_an_exploded_object_cannot_replace_its_neighbour_in_a_free_form(server):
    content = {FORM: {"schema": {"type": "object"}, "encoding": {"m": {"explode": True}}}}
    result = use(server, {"body": {"to": "a", "m": {"to": "b"}}}, {"requestBody": {"content": content}})
    assert "cannot have the key 'to'" in error_of(result) and not server.seen


def test_what_version_3_2_adds(server):
    form = {"schema": {"properties": {"tag": {"type": "array"}}}}
    parameters = [
        {"in": "querystring", "name": "q", "content": {FORM: {"$ref": "urn:shop#/components/mediaTypes/F"}}},
        {"in": "cookie", "name": "c", "style": "cookie", "schema": {"type": "string"}},
    ]
    item = {"query": {"parameters": parameters}, "additionalOperations": {"PURGE": {}, "CONNECT": {}}}
    document = {"openapi": "3.2.0", "$self": "urn:shop", "paths": {"/x": item}}
    api = OpenAPI(
        document | {"components": {"mediaTypes": {"F": form}}}, base_url=server.url, operations=["*"]
    )
    assert [(each.name, each.risk) for each in api.tools()] == [("query_x", "low"), ("PURGE_x", "critical")]
    model = ScriptedModel(
        [call("query_x", tag=["a", "b c"], c="1/2="), call("query_x", c="1;admin=1")], "end"
    )
    assert "semicolon" in results(Agent(model, [api]).run_sync("go"))[1].content
    [seen] = server.seen
    assert (seen.command, seen.path, seen.headers["Cookie"]) == ("QUERY", "/x?tag=a&tag=b%20c", "c=1/2=")


FILES = {"type": "array", "items": {"type": "string", "contentMediaType": "application/octet-stream"}}
UPLOAD = body({"scan": {"format": "binary"}, "more": FILES, "meta": {}, "tags": {}}, "multipart/form-data")


def test_a_multipart_body(server):
    more = [{"filename": "b", "base64": "AAE="}]
    scan = {"filename": "a.csv", "text": "x\r\n--"}
    use(server, {"scan": scan, "more": more, "meta": {"n": 1}, "tags": ["a", True]}, UPLOAD)
    [seen] = server.seen
    parts = email.message_from_string(f"Content-Type: {seen.headers['Content-Type']}\r\n\r\n{seen.body}")
    assert [
        (
            p.get_param("name", header="Content-Disposition"),
            p.get_filename(),
            p["Content-Type"],
            p.get_payload(),
        )
        for p in parts.get_payload()
    ] == [
        ("scan", "a.csv", "text/csv", "x\r\n--"),
        ("more", "b", "application/octet-stream", "\0\1"),
        ("meta", None, "application/json", '{"n":1}'),
        ("tags", None, None, "a"),
        ("tags", None, None, "true"),
    ]


@pytest.mark.parametrize(
    "scan",
    [
        {"filename": "a"},
        {"filename": "a", "base64": "?"},
        {"filename": "a", "text": "b", "base64": "AAE="},
        {"filename": "../a", "text": ""},
        {"filename": 'a"; name="b', "text": ""},
    ],
)
def test_a_bad_file_is_not_sent(server, scan):
    assert use(server, {"scan": scan}, UPLOAD).outcome != "ok" and not server.seen


def test_comparisons_keep_their_own_names(server):
    spec = {"parameters": [{"in": "query", "name": f"Day{sign}"} for sign in ("<", ">", "<=", "")]}
    use(server, {"Day_lt": 1, "Day_gt": 2, "Day_lte": 3, "Day": 4}, spec, "get")
    assert server.seen[0].path == "/v1/x?Day%3C=1&Day%3E=2&Day%3C%3D=3&Day=4"


def test_paging_headers_reach_the_model(server):
    server.reply, server.extra = (
        (200, "[1.10]"),
        [("Link", "</a.css>; rel=preload"), ("X-Nextjs-Cache", "HIT")],
    )
    assert use(server, method="get").content == "[1.10]"
    server.extra += [("Link", '</x?after=9>; rel="next"'), ("X-Total-Count", "7")]
    paging = {"link": '</x?after=9>; rel="next"', "x-total-count": "7"}
    assert json.loads(use(server, method="get").content) == {"paging": paging, "body": [1.1]}


@pytest.mark.parametrize("is_async", [False, True])
def test_a_token_is_fetched_for_each_request_and_never_recorded(server, tmp_path, is_async):
    tokens = iter(["first-81b2c3", "second-81b2c3"])
    token = (lambda: asyncio.sleep(0, next(tokens))) if is_async else lambda: next(tokens)
    api = OpenAPI({"openapi": "3.1.0", "paths": {"/x": {"get": {}}}}, base_url=server.url, token=token)
    for echo in ("first-81b2c3", "first-81b2c3 second-81b2c3"):
        server.reply = 401, f"Expired: {echo}"
        run = Agent(ScriptedModel(call("get_x"), "end"), [api], journal=tmp_path / "runs.db").run_sync("go")
        assert "Expired: [secret removed]" in results(run)[0].content
    assert [each.headers["Authorization"] for each in server.seen] == [
        "Bearer first-81b2c3",
        "Bearer second-81b2c3",
    ]
    assert not any(b"81b2c3" in path.read_bytes() for path in tmp_path.glob("runs.db*") if path.is_file())


@pytest.mark.parametrize("token", [lambda: int("81b2c3"), lambda: "a\n81b2c3", lambda: asyncio.sleep(60)])
def test_without_a_token_a_write_has_certainly_not_happened(server, caplog, token):
    result = use(server, token=token, timeout=0.2)
    assert result.outcome == "error" and "Nothing was sent" in result.content and not server.seen
    assert "81b2c3" not in result.content + caplog.text


def test_a_proxy_carries_the_request(server, monkeypatch):
    monkeypatch.setenv("no_proxy", "other.test")
    use(server, base_url=f"http://localhost:{server.server_port}", proxy=server.url)
    assert server.seen[0].path == f"http://localhost:{server.server_port}/x"


def test_a_union_that_names_its_keys_only_as_required():
    schema = {"type": "object", "anyOf": [{"required": ["num"]}, {"required": ["path"]}]}
    page = Tool.from_schema(function=lambda *_, **__: "ok", name="page", description="", parameters=schema)
    model = ScriptedModel(
        [call("page", path="a"), call("page", num=1), call("page"), call("page", x=1)], "end"
    )
    assert [each.outcome == "ok" for each in results(Agent(model, [page]).run_sync("go"))] == [1, 1, 0, 0]
