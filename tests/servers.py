"""Real database servers for the tests: one of each per session, on loopback, in a temporary folder."""

import glob
import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from contextlib import closing, contextmanager
from pathlib import Path

import psycopg
import pymysql
import pytest
from pymysql.constants import CLIENT
from support import eventually, require, reserve_port


def find_program(name):
    folders = [os.environ["PATH"], "/usr/sbin", *sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True)]
    found = shutil.which(name, path=os.pathsep.join(folders))
    require(found, f"{name} is not installed.")
    return found


class Server:
    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="tukang-test-"))
        self.process = None
        self._as = {"cwd": self.folder}
        if os.geteuid() == 0:  # no server runs as root
            shutil.chown(self.folder, "nobody")
            self._as["user"] = "nobody"
        self.port, self.port_holder = reserve_port()

    def install(self):
        done = subprocess.run(self.install_command(), capture_output=True, text=True, **self._as)
        assert done.returncode == 0, done.stdout + done.stderr

    def start(self):
        with open(self.folder / "log", "a") as log:
            self.process = subprocess.Popen(self.start_command(), stdout=log, stderr=log, **self._as)
        eventually(self._answers, 60)

    def stop(self):
        if self.process:
            self.process.send_signal(self.stop_signal)
            self.process.wait(60)

    def restart(self):
        """Drops every connection, and comes back on the same port with the same data."""
        self.stop()
        self.start()

    def create_database(self):
        """The name of a new, empty database."""
        name = f"test{uuid.uuid4().hex[:12]}"
        self.execute(f"CREATE DATABASE {name}")
        return name

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        try:
            return self.execute("SELECT 1")
        except psycopg.OperationalError, pymysql.OperationalError:
            return False


class Postgres(Server):
    stop_signal = signal.SIGINT

    def install_command(self):
        options = "-D data -U postgres -A trust -E UTF8 --no-locale --no-sync"
        return [find_program("initdb"), *options.split()]

    def start_command(self):
        return [find_program("postgres"), *f"-D data -F -h 127.0.0.1 -p {self.port}".split(), "-k", ""]

    def url(self, database="postgres", user="postgres"):
        return f"postgresql://{user}@127.0.0.1:{self.port}/{database}"

    def execute(self, sql, database="postgres"):
        """Runs statements as the superuser."""
        with psycopg.connect(self.url(database), autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else []


class PgBouncer(Postgres):
    """In transaction mode, with so few connections to the server that its clients must share them."""

    stop_signal = signal.SIGKILL
    size = 3

    def __init__(self, postgres):
        super().__init__()
        self._postgres = postgres

    def install(self):
        (self.folder / "users").write_text('"postgres" ""\n')
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self._postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            f"auth_type = trust\nauth_file = users\npool_mode = transaction\n"
            f"default_pool_size = {self.size}\nserver_round_robin = 1\nserver_idle_timeout = 5\n"
        )

    def start_command(self):
        return [find_program("pgbouncer"), "pgbouncer.ini"]


class MariaDB(Server):
    stop_signal = signal.SIGKILL

    def _options(self):
        return ["--no-defaults", f"--datadir={self.folder}/data", "--innodb-log-file-size=16M"]

    def install_command(self):
        options = ["--auth-root-authentication-method=normal", "--skip-test-db"]
        return [find_program("mariadb-install-db"), *self._options(), *options]

    def start_command(self):
        options = f"--bind-address=127.0.0.1 --port={self.port} --socket={self.folder}/socket"
        options += " --character-set-server=utf8mb4 --innodb-flush-log-at-trx-commit=2"
        return [find_program("mariadbd"), *self._options(), *options.split()]

    def url(self, database="mysql", user="root"):
        return f"mariadb://{user}@127.0.0.1:{self.port}/{database}"

    def execute(self, sql, database=None):
        """Runs statements as root."""
        options = {"autocommit": True, "client_flag": CLIENT.MULTI_STATEMENTS, "ssl_disabled": True}
        connection = pymysql.connect(
            host="127.0.0.1", port=self.port, user="root", database=database, **options
        )
        with closing(connection), connection.cursor() as cursor:
            cursor.execute(sql)
            return list(cursor.fetchall())


@contextmanager
def running(server):
    try:
        server.install()
        server.start()
        yield server
    finally:
        server.stop()
        server.port_holder.close()
        shutil.rmtree(server.folder)


@pytest.fixture(scope="session")
def postgres():
    with running(Postgres()) as server:
        yield server


@pytest.fixture(scope="session")
def pgbouncer(postgres):
    with running(PgBouncer(postgres)) as server:
        yield server


@pytest.fixture(scope="session")
def mariadb():
    with running(MariaDB()) as server:
        yield server
