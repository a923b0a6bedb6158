"""Runs the `tukang` command beside a sample database, a mail server, a small site and a bank, on loopback.

    python examples/services.py run "What is a subak?" --agent examples/research.py:agent

The database, the mail and the bank's ledger are kept in EXAMPLES_DATA, or else in examples/.data.
"""

import asyncio
import os
import re
import signal
import sqlite3
import sys
from contextlib import closing
from decimal import Decimal
from email.message import Message
from pathlib import Path

from aiohttp import web
from aiosmtpd.handlers import Mailbox
from aiosmtpd.smtp import SMTP
from bank import Bank

from tukang.display import inert

HERE = Path(__file__).resolve().parent
HOST = "127.0.0.1"
PAUSED = 3
CHARGES = {"A-1": Decimal("40.00"), "A-2": Decimal("129.90"), "A-3": Decimal("480.00")}


class PrintingMailbox(Mailbox):
    def handle_message(self, message: Message) -> None:
        super().handle_message(message)
        print(inert("\n".join(["The mail server got:", *message.as_string().splitlines()])), file=sys.stderr)


async def search(request: web.Request) -> web.Response:
    """Answers as SearXNG does. The pages that share most words with the query come first."""
    wanted = words((request.query or await request.post())["q"])
    hits = []
    for page in sorted((HERE / "site").glob("*.html")):
        html = page.read_text(encoding="utf-8")
        title, lead = re.findall(r"<(?:h1|p)>(.*?)</", html, re.DOTALL)[:2]
        if score := len(wanted & words(html)):
            url = str(request.url.with_path(page.name))
            hits.append({"url": url, "title": title, "content": lead, "score": score})
    return web.json_response({"results": sorted(hits, key=lambda hit: -hit["score"])})


def words(text: str) -> set[str]:
    return set(re.findall(r"\w{4,}", text.lower()))


def make_database(path: Path) -> str:
    with closing(sqlite3.connect(path)) as database:
        database.executescript((HERE / "sales.sql").read_text(encoding="utf-8"))
    return f"sqlite:///{path}"


async def main(arguments: list[str]) -> int:
    data = Path(os.environ.get("EXAMPLES_DATA") or HERE / ".data").resolve()
    data.mkdir(parents=True, exist_ok=True)
    loop = asyncio.get_running_loop()
    loop.add_signal_handler(signal.SIGINT, lambda: None)  # Ctrl-C is for the command to handle.
    mailbox = PrintingMailbox(data / "mail")
    mail = await loop.create_server(lambda: SMTP(mailbox, hostname="localhost"), HOST, 0)
    app = web.Application()
    app.add_routes(Bank(data / "refunds.jsonl", CHARGES).routes)
    app.add_routes([web.route("*", "/search", search), web.static("/", HERE / "site")])
    site = web.AppRunner(app)
    await site.setup()
    await web.TCPSite(site, HOST, 0).start()
    site_host = f"{HOST}:{site.addresses[0][1]}"
    addresses = {
        "DATABASE_URL": make_database(data / "sales.db"),
        "SMTP_URL": f"smtp://{HOST}:{mail.sockets[0].getsockname()[1]}",
        "SEARXNG_URL": f"http://{site_host}",
        "SITE_HOST": site_host,
        "BANK_URL": f"http://{site_host}",
    }
    command = [sys.executable, "-m", "tukang", *arguments]
    status = await (await asyncio.create_subprocess_exec(*command, env=os.environ | addresses)).wait()
    await site.cleanup()
    mail.close()
    if status == PAUSED:
        print(f"To resume with these services, write `python {sys.argv[0]}` for `tukang`.", file=sys.stderr)
    return status


if __name__ == "__main__":
    sys.exit(asyncio.run(main(sys.argv[1:])))
