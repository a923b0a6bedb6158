"""Files over HTTP, and requests through a proxy. The proxy answers by itself, and dials nobody."""

import io
import socket

import docx
import openpyxl
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from tukang import ToolError
from tukang.toolkit import Files, Weather, Web
from tukang.toolkit.web import http


@pytest.fixture
async def server(monkeypatch):
    for name in "no_proxy", "NO_PROXY":
        monkeypatch.delenv(name, raising=False)

    async def handle(request):
        server.seen.append(request)
        return web.Response(**server.reply)

    async with RawTestServer(handle, host="127.0.0.1") as server:
        server.seen, server.reply, server.url = [], {"text": "hi"}, f"http://127.0.0.1:{server.port}"
        yield server


def saved(document):
    document.save(data := io.BytesIO())
    return data.getvalue()


@pytest.mark.parametrize("kind", ["application/octet-stream", "text/plain; charset=utf-8"])
async def test_a_fetched_file_reads_as_a_saved_one(server, tmp_path, kind):
    (letter := docx.Document()).add_paragraph("Total 500")
    (book := openpyxl.Workbook()).active.append(["Total", 500])
    for body in saved(letter), saved(book), "Köln;500".encode("cp1252"):
        server.reply = {
            "body": body,
            "headers": {"Content-Type": kind, "Content-Security-Policy": "a" * 50_000},
        }
        (tmp_path / "a").write_bytes(body)
        text = await Web(allow_hosts=["127.0.0.1"]).fetch_url(server.url)
        assert "500" in text and text == Files(tmp_path).read_file("a")


async def test_each_tool_goes_through_the_proxy_with_its_login(server):
    proxy, behind = server.url.replace("//", "//ana:open-sesame@"), f"http://localhost:{server.port}"
    tools = Web(proxy=proxy, searxng=behind, allow_hosts=["localhost"])
    assert await tools.fetch_url(f"{behind}/page") == "hi"
    server.reply = {"text": '{"results": []}'}
    await tools.web_search("x")
    with pytest.raises(ToolError, match="No place"):
        await Weather(proxy=proxy, geocoding_url=behind).get_weather("Bandung")
    assert [each.raw_path.startswith(behind) for each in server.seen] == [True] * 3
    assert all("Proxy-Authorization" in each.headers for each in server.seen)


async def test_a_private_address_never_reaches_the_proxy_even_by_redirect(server):
    server.reply = {"status": 302, "headers": {"Location": server.url}}
    for url in server.url, f"http://localhost:{server.port}":
        with pytest.raises(ToolError, match="private or local"):
            await Web(proxy=server.url, allow_hosts=["localhost"]).fetch_url(url)
    assert len(server.seen) == 1


async def test_a_public_name_needs_https_and_a_lookup(server, monkeypatch):
    monkeypatch.setattr(http, "is_public", lambda _: True)
    fetch, host = Web(proxy=server.url).fetch_url, f"localhost:{server.port}"
    server.reply = {"status": 403}
    with pytest.raises(ToolError, match="Through a proxy"):
        await fetch(f"http://{host}")
    with pytest.raises(ToolError, match="proxy refused localhost with HTTP 403"):
        await fetch(f"https://{host}")

    def unknown(*_):
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", unknown)
    with pytest.raises(ToolError, match="cannot be looked up"):
        await fetch(f"https://{host}")
    assert [each.method for each in server.seen] == ["CONNECT"]


async def test_a_host_in_no_proxy_is_dialled_under_the_usual_rules(server, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with pytest.raises(ToolError, match="private or local"):
        await Web(proxy=server.url).fetch_url(server.url)
    assert await Web(proxy=server.url, allow_hosts=["127.0.0.1"]).fetch_url(f"{server.url}/a") == "hi"
    assert [each.raw_path for each in server.seen] == ["/a"]
