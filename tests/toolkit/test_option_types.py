"""Options of the wrong type, which no type checker has seen if they come from the environment."""

import email
import email.policy

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from tukang.errors import UsageError
from tukang.interop import Tracing
from tukang.toolkit import Code, Command, Database, Email, Files, Weather, Web
from tukang.toolkit.email.smtp import MailServer

MAIL = ("smtp://127.0.0.1:1", "bot@example.com", ["*"])


@pytest.mark.parametrize(
    ("make", "given", "option"),
    [
        (Files, ["."], "write"),
        (Files, ["."], "allow_secrets"),
        (Code, ["."], "write"),
        (Code, [], "cpython"),
        (Code, [], "timeout"),
        (Command, [["wc"], "."], "write"),
        (Command, [["wc"]], "unconfined"),
        (Database, ["sqlite:///none.db"], "write"),
        (Email, MAIL, "timeout"),
        (Tracing, [], "content"),
        (Weather, [], "timeout"),
        (Web, [], "max_bytes"),
    ],
)
def test_text_is_neither_a_switch_nor_a_number(make, given, option):
    with pytest.raises(UsageError, match=f"{option} must be"):
        make(*given, **{option: "0"})


async def test_a_page_is_read_under_a_limit_written_as_a_float():
    async def page(request):
        return web.Response(text="<p>Hello</p>", content_type="text/html")

    async with RawTestServer(page, host="127.0.0.1") as server:
        host = f"127.0.0.1:{server.port}"
        browser = Web(searxng=f"http://{host}", allow_hosts=[host], max_bytes=5e6)
        assert (await browser.fetch_url(f"http://{host}/")).strip() == "Hello"


@pytest.mark.parametrize(
    ("name", "options"), [("sales.pdf", {"max_attachment_bytes": 2e7}), ("Q3: sales #1.pdf", {})]
)
async def test_a_file_is_attached_under_its_type(tmp_path, monkeypatch, name, options):
    sent = []

    async def send(self, sender, recipients, message, seconds):
        sent.append(email.message_from_bytes(message, policy=email.policy.default))
        return {}

    monkeypatch.setattr(MailServer, "send", send)
    (tmp_path / name).write_bytes(b"%PDF-1.7")
    await Email(*MAIL, tmp_path, **options).send_email(
        "ana@example.com", "Sales", "Here.", attachments=[name]
    )
    [file] = sent[0].iter_attachments()
    assert (file.get_filename(), file.get_content_type()) == (name, "application/pdf")
