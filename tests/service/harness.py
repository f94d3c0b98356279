"""Real parts for tests: a store on either database, gunicorn, nginx, PostgreSQL and PgBouncer."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import requests
from sqlalchemy import make_url

from loantree_service.wiring import Settings

LOANTREE = [sys.executable, "-c", "from loantree_service.cli import main; main()"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, what, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


@contextmanager
def empty_store(database, home):
    """Settings for a new store: "sqlite", or "postgresql" in a schema of its own."""
    if database == "sqlite":
        yield Settings(home)
        return
    address = os.environ.get("LOANTREE_TEST_DATABASE_URL")
    if not address:
        pytest.skip("set LOANTREE_TEST_DATABASE_URL to test on PostgreSQL")
    import psycopg

    name = f"test_{uuid.uuid4().hex}"
    url = make_url(address).set(drivername="postgresql")
    if pooler := os.environ.get("LOANTREE_TEST_PGBOUNCER_PORT"):  # it takes no search path
        create, drop = f"CREATE DATABASE {name}", f"DROP DATABASE {name} WITH (FORCE)"
        inside = url.set(port=int(pooler), database=name)
    else:
        create, drop = f"CREATE SCHEMA {name}", f"DROP SCHEMA {name} CASCADE"
        inside = url.update_query_dict({"options": f"-csearch_path={name}"})
    with psycopg.connect(url.render_as_string(False), autocommit=True) as connection:
        connection.execute(create)
        try:
            yield Settings(home, inside.render_as_string(False))
        finally:
            connection.execute(drop)


def environment(settings):
    """The variables that point a command at this store."""
    return {
        "LOANTREE_HOME": str(settings.home),
        "LOANTREE_DATABASE_URL": settings.database_url or "",
        "SCRIPT_NAME": settings.prefix,
    }


class Server:
    """`loantree serve ARGUMENTS` on a free loopback port, for use in a `with` block.

    `first` is Python for it to run beforehand.
    """

    def __init__(self, settings, *arguments, workers=2, first=""):
        self.port = free_port()
        self.url = settings.address(f"http://127.0.0.1:{self.port}")
        self._scratch = Path(tempfile.mkdtemp(prefix="loantree-test-"))
        self._log = self._scratch / "log"
        loantree = [*LOANTREE[:-1], f"{first}\n{LOANTREE[-1]}"]
        self._command = [*loantree, "serve", *map(str, arguments), "--port", str(self.port)]
        self._command += ["--workers", str(workers)] if workers else []
        self._environment = {**os.environ, **environment(settings), "TMPDIR": str(self._scratch)}

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, failed=None, *_):
        self.kill()
        if failed:
            print(*(line for line in self.log.splitlines() if '"stack"' in line), sep="\n")
        shutil.rmtree(self._scratch, ignore_errors=True)

    def start(self):
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(
                self._command, env=self._environment, stdout=log, stderr=log, start_new_session=True
            )
        wait_until(self._ready, "the server to start")

    def stop(self):
        """Stop as a process manager would, and return the exit status."""
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        """SIGKILL the master and its workers at once."""
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            wait_until(self._port_is_free, "the workers to die")

    @property
    def workers(self):
        children = subprocess.run(["pgrep", "-P", str(self.process.pid)], capture_output=True)
        return [int(pid) for pid in children.stdout.split()]

    def clean_temporary_files(self):
        for path in set(self._scratch.iterdir()) - {self._log}:
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    @property
    def log(self):
        return self._log.read_text()

    def _ready(self):
        assert self.process.poll() is None, self.log
        with suppress(requests.RequestException), session() as client:
            return client.get(f"{self.url}/readyz", timeout=10).ok

    def _port_is_free(self):
        with suppress(OSError), socket.create_server(("127.0.0.1", self.port)):
            return True


class Proxy:
    """nginx, giving requests to each of `servers` in turn, for use in a `with` block."""

    def __init__(self, servers):
        self._nginx = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
        if self._nginx is None:
            pytest.skip("nginx is not installed")
        self._servers, self._port = servers, free_port()
        self.origin = f"http://127.0.0.1:{self._port}"

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="loantree-nginx-"))
        replicas = " ".join(f"server 127.0.0.1:{one.port};" for one in self._servers)
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        (self._folder / "nginx.conf").write_text(f"""
            daemon off; master_process off; pid nginx.pid; events {{}}
            http {{
              {" ".join(f"{kind}_temp_path {kind};" for kind in kinds)}
              log_format plain '$upstream_addr $request $http_referer';
              access_log access.log plain;
              upstream loantree {{ {replicas} }}
              server {{
                listen 127.0.0.1:{self._port};
                location / {{ proxy_pass http://loantree; }}
              }}
            }}
        """)
        command = [self._nginx, "-p", self._folder, "-c", "nginx.conf", "-e", "stderr"]
        self._process = subprocess.Popen(command)
        try:
            wait_until(self._listening, "nginx to start")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._folder)

    @property
    def log(self):
        """A line for each request: the server that took it, the request line and the referrer."""
        return (self._folder / "access.log").read_text()

    def _listening(self):
        assert self._process.poll() is None, "nginx stopped"
        with suppress(OSError), socket.create_connection(("127.0.0.1", self._port)):
            return True


def session(key=None):
    """An HTTP client that ignores any proxy in the environment."""
    client = requests.Session()
    client.trust_env = False
    if key:
        client.headers["Authorization"] = f"Bearer {key}"
    return client


class Cluster:
    """A PostgreSQL server of the test's own, for use in a `with` block."""

    def __init__(self, *, on_disk=None):
        found = shutil.which("pg_ctl") or max(
            Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None
        )
        if found is None:
            pytest.skip("PostgreSQL's server is not installed")
        self._pg_ctl, self._disk = found, on_disk
        self._user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        self._port = free_port()
        self.url = f"postgresql://loantree@127.0.0.1:{self._port}/postgres"

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="loantree-pg-", dir=self._disk))
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("init", "-o", "--no-sync --auth=trust --username=loantree --encoding=UTF8")
        self.start()
        return self

    def __exit__(self, *_):
        with suppress(subprocess.CalledProcessError):
            self.stop("immediate")
        shutil.rmtree(self._folder)

    def start(self):
        options = f"-p {self._port} -k {self._folder} -h 127.0.0.1"
        self._run("start", "-l", self._folder / "log", "-o", options)

    def stop(self, mode):
        """The mode "fast" is an orderly shutdown, and "immediate" is a crash."""
        self._run("stop", "-m", mode)

    @contextmanager
    def frozen(self, *, only=None):
        """SIGSTOP the whole server, or `only` these of its processes."""
        main = (self._folder / "data" / "postmaster.pid").read_text().split()[0]
        stopped = []

        def stop(pids):
            for pid in map(int, pids):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGSTOP)
                    stopped.append(pid)

        try:
            stop(only or [main])
            if not only:
                stop(subprocess.run(["pgrep", "-P", main], capture_output=True).stdout.split())
            yield
        finally:
            for pid in stopped:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGCONT)

    @contextmanager
    def behind_pgbouncer(self):
        """The address of a pooler in transaction mode, which rotates its few connections."""
        program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
        if program is None:
            pytest.skip("PgBouncer is not installed")
        port, folder = free_port(), self._folder
        (folder / "users").write_text('"loantree" ""\n')
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self._port}\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = trust\nauth_file = users\npool_mode = transaction\n"
            "default_pool_size = 5\nserver_round_robin = 1\nserver_login_retry = 1\n"
        )

        def listens():
            assert process.poll() is None, "PgBouncer did not start"
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                return True

        command = [program, "--quiet", "pgbouncer.ini"]
        with subprocess.Popen(command, user=self._user, cwd=folder) as process:
            try:
                wait_until(listens, "PgBouncer")
                yield f"postgresql://loantree@127.0.0.1:{port}/postgres"
            finally:
                process.kill()

    def _run(self, *arguments):
        command = [self._pg_ctl, "-D", self._folder / "data", "-w", *arguments]
        subprocess.run(command, user=self._user, cwd=self._folder, check=True, capture_output=True)
