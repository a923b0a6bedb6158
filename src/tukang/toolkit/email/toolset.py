"""The `Email` toolset: send plain-text mail, to the recipients that you allow and no others."""

import hashlib
import mimetypes
import os
import re
from collections.abc import Sequence
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formataddr, formatdate
from pathlib import PurePosixPath
from typing import Any

from tukang.confidential import holds_secrets
from tukang.core.context import Context
from tukang.errors import ToolError, UsageError
from tukang.support.options import check_positive
from tukang.support.threads import in_thread
from tukang.toolkit.email.addresses import AllowList, addresses, mailboxes
from tukang.toolkit.email.smtp import MailServer, not_sent
from tukang.toolkit.files.root import Root
from tukang.toolkit.files.toolset import Files, may_read
from tukang.tools import Preview, Tool, ToolResult, tool

_MAX_RECIPIENTS = 50
_MAX_ATTACHMENTS = 20
_MAX_SUBJECT = 500
_NO_RUN = Context()
# The standard library decodes "=?…?=" in a header, which can hide a line break.
_UNFIT_FOR_HEADER = re.compile(r"[\0-\x1f\x7f-\x9f\u2028\u2029]|=\?.*\?=")


class Email:
    """The tool `send_email`.

    Args:
        url: The mail server, such as smtp://user:password@mail.example.com:587.
        sender: The address that mail comes from, with a name if you like.
        allowed_recipients: Addresses and "@domain" entries. ["*"] allows everybody, and [] nobody.
        attachments: A `Files` or a folder, whose files may be attached.
        password: In place of one in the URL.
        ca_file: Certificates to trust in place of the system's.
        max_attachment_bytes: For all of one message's files together.
        rate_limit: Such as "10/hour".
        timeout: Seconds for the whole exchange with the server.
    """

    @holds_secrets
    def __init__(
        self,
        url: str,
        sender: str,
        allowed_recipients: Sequence[str],
        attachments: Files | str | os.PathLike[str] | None = None,
        *,
        password: str | None = None,
        ca_file: str | os.PathLike[str] | None = None,
        max_attachment_bytes: int = 10_000_000,
        rate_limit: str | None = None,
        timeout: float = 45,
    ) -> None:
        check_positive(timeout=timeout, max_attachment_bytes=max_attachment_bytes)
        self._server = MailServer(url, password, ca_file)
        try:
            [self._sender] = mailboxes(sender)
        except ToolError, ValueError:
            raise UsageError(f"sender must be one address, like bot@example.com, not {sender!r}.") from None
        self._allowed = AllowList(allowed_recipients)
        self._max_bytes, self._seconds = int(max_attachment_bytes), timeout
        self._root: Root | None = None
        options: dict[str, Any] = {"rate_limit": rate_limit} if rate_limit else {}
        if attachments is not None:
            self._root = attachments.root if isinstance(attachments, Files) else Root(attachments)
            options |= {"resource": self._root.path, "allowed": _may_read_all}
        self.send_email: Tool[..., Any] = tool(
            self._send_with_files if self._root else self._send,
            name="send_email",
            description="Send an email. Use it only when the user asks for one. It cannot be taken back.",
            risk="high",
            timeout=timeout + 15,
            resolve=self._resolve,
            state=self._attached,
            preview=self._preview,
            **options,
        )

    def tools(self) -> Sequence[Tool[..., Any]]:
        """Offers `send_email`."""
        return [self.send_email]

    async def _send(
        self, to: str, subject: str, body: str, cc: str = "", context: Context = _NO_RUN
    ) -> str | ToolResult:
        """Send an email.

        Args:
            to: One or more addresses, with commas between them.
            subject: One line.
            body: The whole message, as plain text. Nothing can be attached, so put facts and figures here.
            cc: Addresses that get a copy. Usually left out.
        """
        return await self._send_with_files(to, subject, body, cc, (), context)

    async def _send_with_files(
        self,
        to: str,
        subject: str,
        body: str,
        cc: str = "",
        attachments: Sequence[str] = (),
        context: Context = _NO_RUN,
    ) -> str | ToolResult:
        """Send an email.

        Args:
            to: One or more addresses, with commas between them.
            subject: One line.
            body: The whole message, as plain text.
            cc: Addresses that get a copy. Usually left out.
            attachments: Names of files in the folder to attach. Usually left out.
        """
        real = self._checked({"to": to, "cc": cc, "subject": subject, "attachments": attachments})
        if not _may_read_all(real, context):
            raise ToolError("The email was not sent: the policy restricts reading an attachment.")
        headers = self._headers(to, cc, subject) | {
            "Date": formatdate(localtime=True),
            "Message-ID": self._message_id(context),
            "Auto-Submitted": "auto-generated",
        }
        try:
            message = await in_thread(self._compose, headers, body, real.get("attachments", ()))
        except (OSError, ValueError) as error:
            raise not_sent(str(error)) from None
        refused = await self._server.send(self._sender[1], real["to"], message, self._seconds)
        report = f"Sent to {', '.join(address for address in real['to'] if address not in refused)}."
        report += "".join(f" NOT sent to {address}: {why}." for address, why in refused.items())
        return ToolResult(report, incomplete=True) if refused else report

    def _headers(self, to: str, cc: str, subject: str) -> dict[str, str]:
        recipients = {"To": ", ".join(addresses(to)), "Cc": ", ".join(addresses(cc))}
        return {"From": formataddr(self._sender), **recipients, "Subject": subject}

    def _preview(self, arguments: dict[str, Any], context: Context) -> Preview:
        paths = self._checked(arguments).get("attachments", ())
        files = zip(paths, self._read(paths), strict=True)
        fields = self._headers(arguments["to"], arguments.get("cc", ""), arguments["subject"])
        fields["Attached"] = ", ".join(f"{path} ({len(content):,} bytes)" for path, content in files)
        if context.idempotency_key:  # It may have been sent, and this is what to look for.
            fields["Message-ID"] = self._message_id(context)
        return Preview(arguments["body"], fields={name: value for name, value in fields.items() if value})

    def _resolve(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """An approval holds only for these values, so a file that changes is asked about again."""
        resolved = self._checked(arguments)
        if paths := resolved.get("attachments"):
            try:
                contents = self._read(paths)
            except ToolError:  # Sending says why. In a dry run, the file may rightly not exist yet.
                contents = []
            resolved["attachments_sha256"] = [hashlib.sha256(content).hexdigest() for content in contents]
        return resolved

    def _attached(self, arguments: dict[str, Any]) -> str:
        return " ".join(self._resolve(arguments).get("attachments_sha256", ()))

    def _checked(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Rules see every recipient in `to`, so that a rule on it cannot be dodged by cc."""
        to, cc = addresses(arguments["to"]), addresses(arguments.get("cc", ""))
        everyone = list(dict.fromkeys(to + cc))
        if not to or len(everyone) > _MAX_RECIPIENTS:
            raise ToolError(f"An email needs an address in to, and has at most {_MAX_RECIPIENTS} recipients.")
        if barred := [address for address in everyone if address not in self._allowed]:
            raise ToolError(
                f"Not sent to anyone: {', '.join(barred)} is not among the allowed recipients.",
                "Do not try another address. Tell the user.",
            )
        if len(arguments["subject"]) > _MAX_SUBJECT or _UNFIT_FOR_HEADER.search(arguments["subject"]):
            raise ToolError(f"The subject must be one line of plain text, up to {_MAX_SUBJECT} characters.")
        resolved = {"to": everyone, "cc": cc}
        if self._root:
            paths = arguments.get("attachments", ())
            if len(paths) > _MAX_ATTACHMENTS:
                raise ToolError(f"An email has at most {_MAX_ATTACHMENTS} attachments.")
            resolved["attachments"] = [self._root.locate(path).as_posix() for path in paths]
        return resolved

    def _message_id(self, context: Context) -> str:
        return f"<{context.idempotency_key or os.urandom(16).hex()}@{self._sender[1].partition('@')[2]}>"

    def _read(self, paths: Sequence[str]) -> list[bytes]:
        contents, room = [], self._max_bytes
        for path in paths:
            assert self._root
            with self._root.open(path) as file:
                contents.append(file.read(room + 1))
            if (room := room - len(contents[-1])) < 0:
                raise ToolError(f"The email was not sent: the attachments are over {self._max_bytes} bytes.")
        return contents

    def _compose(self, headers: dict[str, str], body: str, paths: Sequence[str]) -> bytes:
        message = EmailMessage(SMTP.clone(cte_type="7bit"))
        for header, value in headers.items():
            if value:
                message[header] = value
        message.set_content(body)
        for path, content in zip(paths, self._read(paths), strict=True):
            name = _UNFIT_FOR_HEADER.sub("_", PurePosixPath(path).name)
            kind, packing = mimetypes.guess_file_type(name)
            if not kind or packing or kind.startswith(("message/", "multipart/")):
                kind = "application/octet-stream"
            maintype, _, subtype = kind.partition("/")
            message.add_attachment(content, maintype=maintype, subtype=subtype, filename=name)
        return message.as_bytes()


def _may_read_all(resolved: dict[str, Any], context: Context) -> bool:
    return all(may_read(path, context) for path in resolved.get("attachments", ()))
