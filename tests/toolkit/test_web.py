"""Web and Weather, against loopback servers that follow the services' documented shapes."""

import asyncio
import gzip
import json
import sys

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from support import error_of, outcomes, results

from tukang import Agent, Policy, allow, ask, deny
from tukang.errors import UsageError
from tukang.testing import ScriptedModel, call
from tukang.toolkit import Weather, Web
from tukang.toolkit.web.http import is_public

KEY = "key-0123456789"


class Site:
    def __init__(self):
        self.pages, self.requests, self.bodies = {}, [], []

    def page(self, path, body=b"", kind="text/html", status=200, **headers):
        if isinstance(body, dict):
            body, kind = json.dumps(body), "application/json"
        headers = {name.replace("_", "-"): value for name, value in headers.items()} | {"Content-Type": kind}
        self.pages[path] = {
            "body": body.encode() if isinstance(body, str) else body,
            "status": status,
            "headers": headers,
        }
        return self.url + path

    async def handle(self, request):
        self.requests.append(request)
        self.bodies.append(await request.read())
        if request.path == "/slow":
            await asyncio.sleep(30)
        return web.Response(**self.pages.get(request.path, {"status": 404}))


async def serving():
    site = Site()
    async with RawTestServer(site.handle, host="127.0.0.1") as server:
        site.port, site.host = server.port, f"127.0.0.1:{server.port}"
        site.url = f"http://{site.host}"
        yield site


site = pytest.fixture(serving, name="site")
other = pytest.fixture(serving, name="other")


def browser(site, **options):
    return Web(**{"searxng": site.url, "allow_hosts": [site.host]} | options)


async def run(toolset, *calls, policy=None):
    return await Agent(ScriptedModel(*calls, "end"), [toolset], policy=policy or Policy()).run("go")


async def fetch(toolset, url, policy=None):
    return results(await run(toolset, call("fetch_url", url=url), policy=policy))[0]


def test_addresses_are_classified():
    private = """127.0.0.1 0.0.0.0 10.0.0.1 172.16.0.1 192.168.0.1 169.254.169.254 100.64.0.1 224.0.0.1
    255.255.255.255 168.63.129.16 :: ::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:a00:1:: 2001::1
    fec0::1 fe80::1%1 fd00::1 ff0e::1 192.0.0.192"""
    assert not list(filter(is_public, private.split()))
    assert all(map(is_public, ["8.8.8.8", "2606:4700::1111", "64:ff9b::808:808"]))


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]", "2130706433", "127.1"])
async def test_an_unlisted_listener_gets_no_request_directly_or_by_redirect(site, other, host):
    target = f"http://{host}:{other.port}/"
    for url in target, site.page("/go", status=302, Location=target):
        result = await fetch(browser(site), url)
        assert result.outcome != "ok" and (host in ("2130706433", "127.1") or "allow_hosts" in result.content)
    assert len(site.requests) == 1 and not other.requests


async def test_a_host_without_a_port_opens_all_its_ports_and_a_search_service_none(site, other):
    assert (
        await fetch(browser(site, allow_hosts=["127.0.0.1"]), other.page("/", "hi", "text/plain"))
    ).content == "hi"
    assert "allow_hosts" in error_of(await fetch(Web(searxng=site.url), site.url))


@pytest.mark.parametrize(
    "url",
    [
        "file:///tmp/none",
        "ftp://HOST/",
        "HOST",
        "http://u:p@HOST/",
        "http://HOST/\na",
        "http://",
        "http://[",
        "http://./",
    ],
)
async def test_other_addresses_are_refused(site, url):
    assert (await fetch(browser(site), url.replace("HOST", site.host))).outcome == "denied"
    assert not site.requests


async def test_html_becomes_markdown_with_whole_links(site):
    html = "<script>code()</script><nav>Menu</nav><form><h1>Tea</h1><p>See <a href='b'>this</a></p></form>"
    text = (await fetch(browser(site), site.page("/x/a", html))).content
    assert text.strip() == f"# Tea\n\nSee [this]({site.url}/x/b)"


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("10<sup>2</sup> 101<sub>2</sub> 2<sup>n+1</sup> 1<sup>st</sup>", "10^2 101_(2) 2^(n+1) 1st"),
        ("<style>.was{text-decoration:line-through}</style><span class=was>20</span>15", "~~20~~15"),
        ("<span>2</span><span>30</span> and <b>1</b><b>5</b>", "2 30 and **15**"),
        ("<ol reversed start=9><li>a<li value=4>b<li>c</ol>", "9. a 4) b 3. c"),
        (
            "<table border=0><tr><td rowspan=2>a<td colspan=2>1<tr><td><td>2<br>3</table>",
            "| a | 1 | | | --- | --- | --- | | | | 2<br>3 |",
        ),
        (
            "<table><tr><td><h1>T</h1><td><table><tr><td>a<td>b<tr><td><td>1</table></table>",
            "# T | a | b | | --- | --- | | | 1 |",
        ),
        (
            "<div role=table><p role=row><i role=cell></i><i role=cell>1</i></p></div>",
            "| | 1 | | --- | --- |",
        ),
    ],
    ids=range(7),
)
async def test_numbers_keep_their_value_and_column(site, html, text):
    assert (await fetch(browser(site), site.page("/", html))).content.split() == text.split()


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("café".encode("utf-16"), "text/plain"),
        ("café".encode("utf-8-sig"), "text/plain"),
        (b"caf\xe9", "text/plain; charset=latin-1"),
        (b"<meta charset=windows-1252>caf\xe9", "text/html"),
        ("café".encode(), "text/plain; charset=nonsense"),
    ],
)
async def test_charsets(site, body, kind):
    assert (await fetch(browser(site), site.page("/", body, kind))).content.strip() == "café"


@pytest.mark.parametrize(
    ("page", "said"),
    [
        ({"body": b"%PDF", "kind": "video/mp4"}, "video/mp4"),
        ({"body": b"%PDF-", "kind": "application/pdf"}, "damaged"),
        ({"body": b"\x7fELF\2\1\0\0"}, "binary"),
        ({"body": gzip.compress(b"a" * 6_000_000), "Content_Encoding": "gzip"}, "over the limit"),
        ({"body": b"not gzip", "Content_Encoding": "gzip"}, "failed"),
        ({"body": "<div>" * 5000 + "x"}, "nested too deeply"),
        ({"status": 404}, "HTTP 404"),
        ({"status": 302, "Location": "/"}, "more than 5"),
        ({"status": 302, "Location": "file:///tmp/none"}, "cannot be fetched"),
        ({}, "no text"),
    ],
)
async def test_a_page_that_cannot_be_read_says_why(site, page, said):
    assert said in (await fetch(browser(site), site.page("/", **page))).content


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit on memory")
async def test_a_page_that_grows_to_a_gigabyte_is_refused(site):
    url = site.page("/" + "a" * 3900 + "/", body='<a href="x">y</a>' * 280_000)
    assert "too much memory" in error_of(await fetch(browser(site, timeout=60), url))


async def test_time_is_capped(site):
    assert "0.1 seconds" in error_of(await fetch(browser(site, timeout=0.1), f"{site.url}/slow"))


async def test_no_proxy_and_no_cookies(site, other, monkeypatch):
    monkeypatch.setenv("http_proxy", other.url)
    monkeypatch.setenv("no_proxy", "")
    end = site.page("/end", "hi", "text/plain")
    result = await fetch(browser(site), site.page("/", status=302, Location="/end", Set_Cookie="a=b"))
    assert result.content == f"[Redirected to {end}]\n\nhi"
    assert not other.requests and "Cookie" not in site.requests[1].headers


@pytest.mark.parametrize("rule", [deny, ask])
async def test_rules_hold_across_redirects(site, rule):
    policy = Policy(rule("fetch_url", url="*/admin*"))
    assert "policy" in error_of(
        await fetch(browser(site), site.page("/", status=302, Location="/admin"), policy)
    )
    assert len(site.requests) == 1


async def test_rules_see_the_host_that_is_dialled(site):
    toolset, policy = (
        browser(site, allow_hosts=["localhost"]),
        Policy(deny("fetch_url", url="http://localhost:*")),
    )
    assert (await fetch(toolset, f"http://\uff4cocalhost:{site.port}/", policy)).outcome == "denied"


async def test_a_hit_is_fetched_unasked_through_redirects_and_a_composed_url_is_not(site):
    site.page("/end", "hi", "text/plain")
    hit = site.page("/hit", status=301, Location="/end")
    site.page("/search", {"results": [{"url": hit}]})
    done = await run(
        browser(site),
        call("web_search", query="q"),
        call("fetch_url", url=hit),
        call("fetch_url", url=f"{hit}?data"),
    )
    assert (outcomes(done), done.status) == (["ok", "ok"], "paused")


async def test_an_open_redirect_does_not_widen_an_allow_rule_under_taint(site, other):
    calls = [
        call("fetch_url", url=url)
        for url in (site.page("/a", "a", "text/plain"), site.page("/b", status=302, Location=other.url))
    ]
    policy = Policy(allow("fetch_url", url=f"{site.url}/*"))
    assert outcomes(await run(browser(site, allow_hosts=["127.0.0.1"]), *calls, policy=policy)) == [
        "ok",
        "error",
    ]
    assert not other.requests


def searcher(name, site):
    """The toolset, its path, a reply with three hits, and an empty reply."""
    hit = {"title": "Tea", "url": f"{site.url}/wiki/Tea", "content": "A & B", "description": "A &amp; B"}
    article = {"key": "Tea", "title": "Tea", "excerpt": '<span class="searchmatch">A</span> &amp; B'}
    hits = {"results": [hit] * 3}
    return {
        "searxng": (Web(searxng=site.url), "/search", hits, {"results": []}),
        "brave": (
            Web(brave_key=KEY, brave_url=site.url),
            "/res/v1/web/search",
            {"type": "search", "web": hits},
            {"type": "search"},
        ),
        "tavily": (Web(tavily_key=KEY, tavily_url=site.url), "/search", hits, {"results": []}),
        "wikipedia": (
            Web(wikipedia_url=site.url),
            "/w/rest.php/v1/search/page",
            {"pages": [article] * 3},
            {"pages": []},
        ),
    }[name]


@pytest.mark.parametrize("name", ["searxng", "brave", "tavily", "wikipedia"])
async def test_search_services(site, other, name):
    toolset, path, full, empty = searcher(name, site)

    async def answer(*body, **options):
        site.page(path, *body, **options)
        return results(await run(toolset, call("web_search", query="tea & milk", num_results=2)))[0]

    assert (
        json.loads((await answer(full)).content)["pages"]
        == [{"title": "Tea", "url": f"{site.url}/wiki/Tea", "snippet": "A & B"}] * 2
    )
    request = site.requests[0]
    assert (request.query.get("q") or json.loads(site.bodies[0])["query"]) == "tea & milk"
    assert request.headers.get("X-Subscription-Token") == (KEY if name == "brave" else None)
    assert request.headers.get("Authorization") == (f"Bearer {KEY}" if name == "tavily" else None)
    assert "No results" in (await answer(empty)).content
    assert "in 7 seconds" in error_of(await answer(status=429, Retry_After="7"))
    refusal = error_of(await answer({"detail": {"error": f"Bad key {KEY}"}}, status=401))
    assert "Bad key" in refusal and (KEY not in refusal) == (name in ("brave", "tavily"))
    for unreadable in "", "<html>", {}:
        assert "cannot be read" in error_of(await answer(unreadable))
    assert "302" in error_of(await answer(status=302, Location=other.url)) and not other.requests


def test_a_key_in_the_environment_chooses_nothing(monkeypatch):
    monkeypatch.setenv("BRAVE_API_KEY", KEY)
    monkeypatch.setenv("TAVILY_API_KEY", KEY)
    assert "Wikipedia only" in Web().web_search.description


@pytest.mark.parametrize(
    "mistake",
    [
        {"searxng": "host"},
        {"brave_key": ""},
        {"brave_key": "a", "tavily_key": "b"},
        {"allow_hosts": "h"},
        {"allow_hosts": ["*"]},
        {"allow_hosts": ["http://h"]},
        {"timeout": 0},
    ],
)
def test_mistakes_in_options(mistake):
    with pytest.raises(UsageError):
        Web(**mistake)


async def test_weather(site):
    async def answer():
        toolset = Weather(key=KEY, forecast_url=site.url, geocoding_url=site.url)
        return results(await run(toolset, call("get_weather", city="Paris", unit="fahrenheit")))[0]

    site.page("/v1/search", {"generationtime_ms": 1})
    assert "No place" in error_of(await answer())
    paris = {"name": "Paris", "latitude": 48.85, "longitude": 2.35, "country": "France"}
    site.page("/v1/search", {"results": [paris, paris | {"admin1": "Texas", "country": "United States"}]})
    daily = {
        "time": ["2026-01-01", "2026-01-02"],
        "weather_code": [0, None],
        "temperature_2m_max": [50.1, None],
    }
    site.page("/v1/forecast", {"current": {"temperature_2m": 41.5, "weather_code": 63}, "daily": daily})
    weather = json.loads((await answer()).content)
    assert (weather["place"], weather["other_matches"]) == ("Paris, France", ["Paris, Texas, United States"])
    assert (weather["now"]["temperature"], weather["now"]["conditions"]) == (41.5, "rain")
    assert [(day["high"], day["conditions"]) for day in weather["forecast"]] == [
        (50.1, "clear"),
        (None, "unknown"),
    ]
    assert {"latitude": "48.85", "temperature_unit": "fahrenheit", "apikey": KEY}.items() <= dict(
        site.requests[-1].query
    ).items()
    for body, status, said in [
        ({"error": True, "reason": "Bad latitude"}, 400, "Bad latitude"),
        ("", 429, "rate limit"),
        ("", 200, "cannot be read"),
    ]:
        site.page("/v1/forecast", body, status=status)
        assert said in error_of(await answer())
