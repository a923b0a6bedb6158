"""Hands one message to a mail server, and says exactly what is known about its fate."""

import asyncio
import ipaddress
import os
import ssl
from collections.abc import Sequence
from contextlib import suppress

from yarl import URL

from tukang.confidential import keep_secret
from tukang.errors import MissingExtraError, ToolError, UnknownOutcomeError, UsageError
from tukang.support.threads import in_thread

try:
    import aiosmtplib
except ImportError:
    raise MissingExtraError("Email", "email") from None

_PORTS = {"smtp": 587, "smtp+starttls": 587, "smtps": 465}


class MailServer:
    def __init__(self, url: str, password: str | None, ca_file: str | os.PathLike[str] | None) -> None:
        try:
            parsed = URL(url)
        except ValueError, TypeError:
            parsed = URL()
        if parsed.scheme not in _PORTS or not parsed.raw_host or parsed.path_qs.strip("/") or parsed.fragment:
            raise UsageError(  # without the text, which may hold a password
                "The mail server's URL must look like smtp://USER:PASSWORD@HOST:PORT, or start with smtps://"
                " or smtp+starttls://. Percent-encode any /, ? or # in the password."
            )
        self._host, self._port = parsed.raw_host, parsed.port or _PORTS[parsed.scheme]
        self._user, self._password = parsed.user, password or parsed.password
        keep_secret(self._password)
        if bool(self._user) != bool(self._password):
            raise UsageError("To log in to the mail server, give both a user (in the URL) and a password.")
        if ca_file is not None and not os.path.isfile(ca_file):
            raise UsageError(f"ca_file {os.fspath(ca_file)!r} is not a file.")
        self._ca_file = ca_file
        self.security = parsed.scheme
        if parsed.scheme == "smtp" and (ca_file or not _is_loopback(self._host)):
            self.security = "smtp+starttls"

    async def send(
        self, sender: str, recipients: Sequence[str], message: bytes, seconds: float
    ) -> dict[str, str]:
        """Returns the recipients that were refused, with the server's words. The rest were accepted."""
        try:
            client, handed_over = await self._client(sender), False
        except (OSError, ValueError) as error:  # such as a ca_file that holds no certificate
            raise not_sent(_words(error)) from None
        try:
            async with asyncio.timeout(seconds):
                await client.connect()
                await client.mail(sender)
                refused = await _name_recipients(client, recipients)
                handed_over = True
                await client.data(message)
            with suppress(aiosmtplib.SMTPException, OSError):  # it is sent, however the goodbye goes
                await client.quit(timeout=1)
            return refused
        except (aiosmtplib.SMTPException, OSError, ValueError) as error:
            cause = f"no answer in {seconds:g} seconds" if isinstance(error, TimeoutError) else _words(error)
            declined = isinstance(error, aiosmtplib.SMTPDataError) and 400 <= error.code < 600
            if handed_over and not declined:
                raise UnknownOutcomeError(
                    f"The email may have been sent: the mail server did not confirm it ({cause})."
                ) from None
            raise not_sent(cause) from None
        finally:
            client.close()

    async def _client(self, sender: str) -> aiosmtplib.SMTP:
        tls = None
        if self.security != "smtp":
            tls = await in_thread(lambda: ssl.create_default_context(cafile=self._ca_file))
        return aiosmtplib.SMTP(
            hostname=self._host,
            port=self._port,
            username=self._user,
            password=self._password,
            local_hostname=sender.partition("@")[2],
            timeout=None,
            use_tls=self.security == "smtps",
            start_tls=self.security == "smtp+starttls",
            tls_context=tls,
        )


def not_sent(cause: str) -> ToolError:
    return ToolError(f"The email was not sent: {cause}", "Tell the user that it was not sent.")


async def _name_recipients(client: aiosmtplib.SMTP, recipients: Sequence[str]) -> dict[str, str]:
    refused = {}
    for recipient in recipients:
        try:
            await client.rcpt(recipient)
        except aiosmtplib.SMTPRecipientRefused as error:
            refused[recipient] = _words(error)
    if len(refused) == len(recipients):
        reasons = ", ".join(f"{address} ({why})" for address, why in refused.items())
        raise ToolError(f"The email was not sent: the mail server refused {reasons}.", "Check the addresses.")
    return refused


def _words(error: Exception) -> str:
    if not isinstance(error, aiosmtplib.SMTPResponseException):
        return str(error) or type(error).__name__
    return f"{error.code} {' '.join(error.message.split())[:200]}"


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
