"""What each asyncio HTTP client costs by itself, with no model and no tools. Each gets a new process."""
# ruff: noqa: E402

import sys

import environment

CLIENTS = {"aiohttp": "3.14.5", "pycurl": "7.49.1", "pyreqwest": "0.17.0", "wreq": "0.13.0"}
if len(sys.argv) == 1:
    environment.enter("http-clients", "trustme", *(f"{name}=={version}" for name, version in CLIENTS.items()))

import asyncio
import json
import os
import ssl
import statistics
import time
lazy import tempfile

lazy import aiohttp
lazy import pycurl
lazy import trustme
lazy import wreq
lazy from aiohttp import web
lazy from pyreqwest.client import ClientBuilder

BODY, HEADERS = b"x" * 5_000, {"Content-Type": "application/json", "Authorization": "Bearer unused"}
REPLY, CHUNKS, AT_ONCE = b"y" * 200, 500, 500


def with_aiohttp(authority):
    trusted = ssl.create_default_context(cafile=authority)
    connector = aiohttp.TCPConnector(limit=0, ssl=trusted)
    session = aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())
    timeout = aiohttp.ClientTimeout(2400, connect=15, sock_read=600)

    async def post(url, on_chunk):
        async with session.post(url, data=BODY, headers=HEADERS, timeout=timeout) as response:
            while chunk := await response.content.readany():
                on_chunk(chunk)

    return post


def with_pycurl(authority):
    transfers, idle = pycurl.AsyncCurlMulti(), []

    async def post(url, on_chunk):
        curl = idle.pop() if idle else pycurl.Curl()
        options = {"URL": url, "POSTFIELDS": BODY, "CAINFO": authority, "PROXY": ""}
        options |= {"TIMEOUT": 2400, "CONNECTTIMEOUT": 15, "LOW_SPEED_TIME": 600, "LOW_SPEED_LIMIT": 1}
        options |= {"HTTPHEADER": [f"{name}: {value}" for name, value in HEADERS.items()]}
        for name, value in options.items():
            curl.setopt(getattr(pycurl, name), value)
        curl.setopt(pycurl.WRITEFUNCTION, on_chunk)
        idle.append(await transfers.perform(curl))

    return post


def with_pyreqwest(authority):
    with open(authority, "rb") as file:
        client = ClientBuilder().no_proxy().add_root_certificate_pem(file.read()).build()

    async def post(url, on_chunk):
        async with client.post(url).headers(HEADERS).body_bytes(BODY).build_streamed() as response:
            while chunk := await response.body_reader.read_chunk():
                on_chunk(bytes(chunk))

    return post


def with_wreq(authority):
    with open(authority) as file:
        client = wreq.Client(no_proxy=True, tls_verify=wreq.CertStore.from_pem_stack(file.read().encode()))

    async def post(url, on_chunk):
        async for chunk in (await client.post(url, body=BODY, headers=HEADERS)).stream():
            on_chunk(chunk)

    return post


async def measure(client, plain, secure, authority):
    async def cpu(url, times=1, at_once=1, pieces=1):
        chunks, began = [], time.process_time()
        for _ in range(times):
            await (post(url, chunks.append) if at_once == 1 else crowd(url, chunks.append, at_once))
        spent = time.process_time() - began
        assert sum(map(len, chunks)) == len(REPLY) * pieces * times * at_once
        return spent * 1e6 / (times * at_once)

    def crowd(url, on_chunk, count):
        return asyncio.gather(*(post(url, on_chunk) for _ in range(count)))

    began = time.process_time()
    post = globals()[f"with_{client}"](authority)
    await cpu(plain)
    figures = {"Import and first request, ms": (time.process_time() - began) * 1e3}
    figures["A request, µs"] = await cpu(plain, 1000)
    await cpu(secure)
    figures["Over TLS, µs"] = await cpu(secure, 1000)
    figures["A paced chunk over TLS, µs"] = await cpu(f"{secure}paced", pieces=CHUNKS) / CHUNKS
    figures[f"One of {AT_ONCE} at once, µs"] = await cpu(f"{plain}slow", 3, AT_ONCE)
    with open("/proc/self/status") as status:  # getrusage would give the parent's peak.
        figures["Peak MB"] = int(status.read().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    print(json.dumps(figures), flush=True)
    os._exit(0)


async def answer(request):
    await request.read()
    if request.path != "/paced":
        await asyncio.sleep(0.1 if request.path == "/slow" else 0)
        return web.Response(body=REPLY)
    await (response := web.StreamResponse()).prepare(request)
    for _ in range(CHUNKS):
        await response.write(REPLY)
        await asyncio.sleep(0.001)
    return response


async def compare(folder):
    issuer, secure = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    issuer.issue_cert("127.0.0.1").configure_cert(secure)
    issuer.cert_pem.write_to_path(authority := f"{folder}/authority.pem")
    await (runner := web.ServerRunner(web.Server(answer, access_log=None))).setup()
    for context in (None, secure):
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=context, backlog=2048).start()
    urls = [
        f"{kind}://127.0.0.1:{at[1]}/" for kind, at in zip(("http", "https"), runner.addresses, strict=True)
    ]
    rounds = {client: [] for client in CLIENTS}
    for client in [*CLIENTS] * 3:
        command = (sys.executable, __file__, client, *urls, authority)
        worker = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE)
        rounds[client].append(json.loads((await worker.communicate())[0]))
    print(f"| CPU, median of 3 | {' | '.join(CLIENTS)} |\n|{'-|' * (len(CLIENTS) + 1)}")
    for name in rounds["aiohttp"][0]:
        medians = (statistics.median(each[name] for each in figures) for figures in rounds.values())
        print(f"| {name} | {' | '.join(f'{median:.0f}' for median in medians)} |")
    await runner.cleanup()


if len(sys.argv) > 1:
    asyncio.run(measure(*sys.argv[1:]))
else:
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(compare(scratch))
