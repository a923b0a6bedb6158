"""The folder, database and mail server that one task runs against."""

import socket
import sqlite3
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from email import message_from_bytes, policy
from pathlib import Path
from tempfile import TemporaryDirectory

from aiosmtpd.controller import Controller
from tasks import Task

from tukang.toolkit import Database, Email, Files, calculate


@dataclass
class World:
    folder: Path
    tools: list
    mails: list[tuple[list[str], str]] = field(default_factory=list)

    async def handle_DATA(self, server, session, envelope) -> str:
        message = message_from_bytes(envelope.content, policy=policy.default)
        text = f"{message['subject']}\n{message.get_body().get_content()}"
        self.mails.append(([each.lower() for each in envelope.rcpt_tos], text))
        return "250 OK"

    def files(self) -> dict[str, str]:
        paths = (path for path in self.folder.rglob("*") if path.is_file())
        return {str(path.relative_to(self.folder)): path.read_text() for path in paths}


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def world_of(task: Task):
    with TemporaryDirectory() as root, ExitStack() as stack:
        world = World(Path(root, "files"), list(task.tools))
        world.folder.mkdir()
        for name, text in task.files.items():
            (world.folder / name).write_text(text)
        if task.files:
            world.tools.append(Files(world.folder, write=True))
        if any(each.name == "calculate" for each in task.calls):
            world.tools.append(calculate)
        if task.database:
            with closing(sqlite3.connect(f"{root}/data.db")) as connection:
                connection.executescript(task.database)
            server = Controller(world, hostname="127.0.0.1", port=free_port(), server_hostname="mail.test")
            server.start()
            stack.callback(server.stop)
            email = Email(f"smtp://127.0.0.1:{server.port}", sender="bot@app.test", allowed_recipients=["*"])
            world.tools += [Database(f"sqlite:///{root}/data.db"), email]
        yield world
