import asyncio
import email
import email.policy
import hashlib
import socket
import ssl
from contextlib import suppress

import pytest
import trustme
from aiosmtpd.smtp import SMTP, AuthResult
from hypothesis import given
from hypothesis import strategies as st
from support import error_of, outcomes, results

from tukang import Agent, Policy, ToolError, allow, deny, from_user
from tukang.errors import UsageError
from tukang.testing import ScriptedModel, call
from tukang.toolkit import Email, Files
from tukang.toolkit.email.addresses import addresses
from tukang.toolkit.email.smtp import MailServer

pytestmark = pytest.mark.filterwarnings("ignore:Session.login_data")
SENDING = Policy(allow("send_email"))
PASSWORD = "correct-horse-9"


class Inbox:
    fault = None

    def __init__(self):
        self.envelopes, self.secure = [], []

    def message(self):
        [envelope] = self.envelopes
        return email.message_from_bytes(envelope.content, policy=email.policy.default)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if self.fault == "drop before":
            server.transport.abort()
        if address.startswith("gone"):
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if self.fault == "reject":
            return "554 Spam"
        self.envelopes.append(envelope)
        self.secure.append(bool(server.transport.get_extra_info("ssl_object")))
        if self.fault == "drop after":
            server.transport.abort()
        if self.fault == "hang":
            await asyncio.sleep(30)
        return "250 OK"

    async def handle_QUIT(self, server, session, envelope):
        if self.fault == "drop at quit":
            server.transport.abort()
        return "221 Bye"


@pytest.fixture
async def serve():
    servers = []

    async def start(tls=None, **options):
        inbox, loop = Inbox(), asyncio.get_running_loop()
        server = await loop.create_server(
            lambda: SMTP(inbox, hostname="mx", **options), "127.0.0.1", 0, ssl=tls
        )
        servers.append(server)
        inbox.at = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        return inbox

    yield start
    for server in servers:
        server.close()


@pytest.fixture
async def inbox(serve):
    return await serve()


def mailer(inbox, allowed=("@acme.test", "ana@partner.test"), start="smtp://", **options):
    return Email(start + inbox.at, "Bot <bot@acme.test>", allowed, **options)


def mail(**arguments):
    return call("send_email", {"to": "a@acme.test", "subject": "Hi", "body": "Hello"} | arguments)


async def send(toolset, policy=SENDING, **arguments):
    return await Agent(ScriptedModel(mail(**arguments), "end"), [toolset], policy=policy).run("go")


async def test_a_message_arrives_as_written(inbox):
    body = "Café ☕\n.\nMAIL FROM:<x@y.test>\n" + "long " * 400
    run = await send(
        mailer(inbox),
        to='"Lee, A" <a@ACME.test>; b@acme.test',
        cc="ana@partner.test",
        subject="Süß",
        body=body,
    )
    assert results(run)[0].content == "Sent to a@acme.test, b@acme.test, ana@partner.test."
    message = inbox.message()
    assert inbox.envelopes[0].rcpt_tos == ["a@acme.test", "b@acme.test", "ana@partner.test"]
    assert (message["To"], message["Cc"], message["Subject"]) == (
        "a@acme.test, b@acme.test",
        "ana@partner.test",
        "Süß",
    )
    assert message.get_content().splitlines() == body.splitlines()
    key = next(event.key for event in run.events if hasattr(event, "key"))
    assert message["Message-ID"] == f"<{key}@acme.test>"


@pytest.mark.parametrize("field", ["to", "cc"])
@pytest.mark.parametrize(
    "text",
    """x@other.test|a@acme.test, x@other.test|a@acme.test x@other.test|a@acme.test.other.test|a@notacme.test
|a@sub.acme.test|bob@partner.test|a@acme.test <x@other.test>|"a@acme.test" <x@other.test>
|x%other.test@acme.test
|other.test!x@acme.test|"x@other.test"@acme.test|x@other.test)<a@acme.test>|a@acme.test\r\nBcc: x@other.test
|team: a@acme.test;|a@\u0430cme.test|=?utf-8?q?x=40other.test?=@acme.test|a@acme.test,,|ana""".replace(
        "\n|", "|"
    ).split("|"),
)
async def test_other_recipients_are_refused_before_anyone_is_asked(inbox, field, text):
    run = await send(mailer(inbox), Policy(), **{field: text})
    assert (run.status, outcomes(run), inbox.envelopes) == ("done", ["denied"], [])


@given(
    st.lists(st.sampled_from(["a@one.test", "b@two.test", "Al", *' ,;<>"()\\@:\n']), max_size=9).map("".join)
)
def test_no_address_in_accepted_text_is_overlooked(text):
    with suppress(ToolError):
        assert len(addresses(text)) <= text.count("@")
        assert all(
            any(each in found for found in addresses(text))
            for each in ("a@one.test", "b@two.test")
            if each in text
        )


async def test_an_empty_list_allows_nobody_and_a_star_everybody(inbox):
    assert outcomes(await send(mailer(inbox, []))) == ["denied"]
    assert outcomes(await send(mailer(inbox, ["*"]), to="x@other.test")) == ["ok"]


@pytest.mark.parametrize(
    ("more", "extra", "status"),
    [
        ({}, {}, "done"),
        ({}, {"attachments": ["a.txt"]}, "paused"),
        ({}, {"cc": "b@acme.test"}, "paused"),
        ({"cc": from_user, "attachments": from_user}, {"cc": "b@acme.test"}, "done"),
        ({"attachments": from_user}, {"attachments": ["a.txt"]}, "done"),
        ({"attachments": from_user}, {"attachments": ["b.txt"]}, "paused"),
    ],
)
async def test_once_tainted_a_rule_on_to_covers_no_other_option(inbox, tmp_path, more, extra, status):
    for name in ("a.txt", "b.txt"):
        (tmp_path / name).write_text("figures")
    model = ScriptedModel(call("send_email", to="Ana <a@acme.test>", subject="s", body="b", **extra), "end")
    policy = Policy(allow("send_email", to=from_user, **more))
    agent = Agent(model, [mailer(inbox, attachments=tmp_path)], policy=policy)
    first = await agent.replace(model=ScriptedModel("ok")).run("Send a.txt to a@acme.test and b@acme.test.")
    run = await agent.run("A stranger's text", after=first, untrusted=True)
    assert (run.status, len(inbox.envelopes)) == (status, status == "done")


async def test_it_asks_and_cc_cannot_dodge_a_rule_on_to(inbox):
    policy = Policy(allow("send_email", to="*@acme.test"))
    assert (await send(mailer(inbox), Policy())).status == "paused"
    assert (await send(mailer(inbox), policy, cc="ana@partner.test")).status == "paused"
    assert not inbox.envelopes
    assert outcomes(await send(mailer(inbox), policy, cc="b@acme.test")) == ["ok"]


@pytest.mark.parametrize(
    "subject", ["a\r\nBcc: x@other.test", "a\u2028b", "=?utf-8?q?a=0ABcc:_x?=", "a" * 501]
)
async def test_a_subject_is_one_plain_line(inbox, subject):
    assert "one line" in error_of(results(await send(mailer(inbox), subject=subject))[0])


async def test_refused_recipients_are_reported(inbox):
    [some] = results(await send(mailer(inbox), cc="gone@acme.test"))
    assert some.content == "Sent to a@acme.test. NOT sent to gone@acme.test: 550 No such user."
    [none] = results(await send(mailer(inbox), to="gone@acme.test"))
    assert "not sent" in error_of(none) and len(inbox.envelopes) == 1


@pytest.mark.parametrize(
    ("fault", "outcome", "delivered"),
    [
        ("drop before", "error", 0),
        ("reject", "error", 0),
        ("drop after", "unknown", 1),
        ("hang", "unknown", 1),
        ("drop at quit", "ok", 1),
    ],
)
async def test_the_outcome_says_what_is_known(inbox, fault, outcome, delivered):
    inbox.fault = fault
    run = await send(mailer(inbox, timeout=3 if fault == "hang" else 20))
    assert (outcomes(run), len(inbox.envelopes)) == ([outcome], delivered)


async def test_a_server_that_is_down_is_a_plain_error():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"smtp://127.0.0.1:{closed.getsockname()[1]}"
        assert outcomes(await send(Email(url, "bot@acme.test", ["*"]))) == ["error"]


async def test_a_fault_before_sending_is_a_plain_error(inbox, tmp_path):
    (tmp_path / "ca.pem").write_text("no certificate")
    for options, body in [({"ca_file": tmp_path / "ca.pem"}, "Hello"), ({}, "\ud800")]:
        with pytest.raises(ToolError, match="was not sent") as caught:
            await mailer(inbox, **options).send_email("a@acme.test", "Hi", body)
        assert type(caught.value) is ToolError and not inbox.envelopes


@pytest.mark.filterwarnings("ignore:Requiring AUTH")
@pytest.mark.parametrize("scheme", ["smtps", "smtp+starttls"])
@pytest.mark.parametrize("fault", [None, "untrusted", "other name", "password"])
async def test_tls_is_verified_and_the_login_checked(serve, tmp_path, scheme, fault):
    authority, tls, logins = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), []
    authority.issue_cert("other.test" if fault == "other name" else "127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")

    def check(server, session, envelope, mechanism, login):
        logins.append(login)
        return AuthResult(success=tuple(login) == (b"bot", PASSWORD.encode()), handled=False)

    security = {"tls": tls, "auth_require_tls": False} if scheme == "smtps" else {"tls_context": tls}
    inbox = await serve(authenticator=check, auth_required=True, **security)
    start = f"{scheme}://bot:{'wrong' if fault == 'password' else PASSWORD}@"
    [result] = results(
        await send(mailer(inbox, start=start, ca_file=None if fault == "untrusted" else tmp_path / "ca.pem"))
    )
    assert (result.outcome, inbox.secure) == (("error", []) if fault else ("ok", [True]))
    assert bool(logins) == (fault in (None, "password"))
    assert {None: "Sent", "password": "535"}.get(fault, "CERTIFICATE") in result.content


async def test_only_loopback_goes_without_tls(inbox):
    hosts = ["localhost", "[::1]", "mail.acme.test", "localhost.acme.test", "192.0.2.1"]
    assert [MailServer(f"smtp://{host}", None, None).security for host in hosts] == ["smtp"] * 2 + [
        "smtp+starttls"
    ] * 3
    assert "STARTTLS" in error_of(results(await send(mailer(inbox, start="smtp+starttls://")))[0])
    assert not inbox.envelopes


@pytest.mark.parametrize("before", ["draft", None])
async def test_an_attachment_that_changes_after_the_question_is_asked_about_again(inbox, tmp_path, before):
    report, sent_by_then = tmp_path / "report.txt", []
    if before:
        report.write_text(before)

    def approver(pending):
        sent_by_then.append(len(inbox.envelopes))
        report.write_text("final")
        return True

    model = ScriptedModel(mail(attachments=["report.txt"]), "end")
    await Agent(model, [mailer(inbox, attachments=tmp_path)], approver=approver).run("go")
    assert sent_by_then == [0, 0]
    assert [part.get_content() for part in inbox.message().iter_attachments()] == ["final"]


async def test_a_file_written_in_the_same_reply_is_approved_as_written(inbox, tmp_path):
    files, asked = Files(tmp_path, write=True), []
    model = ScriptedModel([call("write_file", path="a", content="x"), mail(attachments=["a"])], "end")
    tools = [files, mailer(inbox, attachments=files)]
    await Agent(model, tools, approver=lambda pending: asked.append(pending) or True).run("go")
    assert asked[-1].resolved["attachments_sha256"] == [hashlib.sha256(b"x").hexdigest()]
    assert len(inbox.envelopes) == 1


async def test_a_file_written_in_the_same_reply_is_attached(inbox, tmp_path):
    files = Files(tmp_path, write=True)
    reply = [call("write_file", path="ré.csv", content="a,b\n"), mail(attachments=["ré.csv"])]
    run = await Agent(
        ScriptedModel(reply, "end"), [files, mailer(inbox, attachments=files)], policy=SENDING
    ).run("go")
    assert outcomes(run) == ["ok", "ok"]
    [attached] = inbox.message().iter_attachments()
    assert (attached.get_filename(), attached.get_payload(decode=True)) == ("ré.csv", b"a,b\n")


@pytest.mark.parametrize(
    ("paths", "outcome"),
    [
        (["../out"], "denied"),
        (["link"], "denied"),
        ([".env"], "denied"),
        (["./pay"], "denied"),
        (["none"], "error"),
        (["a", "a"], "error"),
    ],
)
async def test_attachments_keep_the_guards_on_reading(inbox, tmp_path, paths, outcome):
    (root := tmp_path / "root").mkdir()
    for name in ("../out", ".env", "pay", "a"):
        (root / name).write_text("123456")
    (root / "link").symlink_to(tmp_path / "out")
    policy = Policy(allow("send_email"), deny("read_file", path="pay"))
    run = await send(mailer(inbox, attachments=root, max_attachment_bytes=10), policy, attachments=paths)
    assert (outcomes(run), inbox.envelopes) == ([outcome], [])


@pytest.mark.parametrize(
    "mistake",
    [
        {"url": f"http://u:{PASSWORD}@h"},
        {"url": "smtp://user@h"},
        {"sender": "bot"},
        {"allowed_recipients": "@acme.test"},
        {"allowed_recipients": ["acme.test"]},
        {"timeout": 0},
    ],
)
def test_mistakes_in_options(mistake):
    with pytest.raises(UsageError) as raised:
        Email(**{"url": "smtp://localhost", "sender": "b@acme.test", "allowed_recipients": []} | mistake)
    assert PASSWORD not in str(raised.value)
