"""Real servers on loopback, for the benchmarks and the tests: Nantonac, and nginx in front."""

import os
import re
import secrets
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from nantonac.core.paths import BUNDLE_DIRECTORY

HOST = "127.0.0.1"


def find_free_port() -> int:
    with socket.create_server((HOST, 0)) as probe:
        return int(probe.getsockname()[1])


def read_memory_mb(process_id: int, field: str = "VmHWM") -> float:
    """Return a process's peak resident memory or, with "VmRSS", its current one."""
    status = Path(f"/proc/{process_id}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) * 1024 / 1e6


class Server:
    """`nantonac serve` on a free port, with its own data directory."""

    def __init__(
        self,
        data_directory: Path,
        *options: str,
        env: Mapping[str, str] | None = None,
        program: Sequence[str] = ("nantonac", "serve", "--port"),
        wait: bool = True,
    ) -> None:
        self.data_directory, self.options, self.program = data_directory, options, program
        self.env = {**os.environ, "NANTONAC_HOME": str(data_directory), **(env or {})}
        self.port = find_free_port()
        self.url = f"http://localhost:{self.port}"
        self.data_directory.mkdir(parents=True, exist_ok=True)
        self.log = self.data_directory.with_name(f"{self.data_directory.name}.log")
        self.start(wait)

    def start(self, wait: bool = True) -> None:
        command = [sys.executable, "-m", *self.program, str(self.port)]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [*command, *self.options],
                env=self.env,
                stdout=log,
                stderr=log,
                cwd=self.data_directory,
            )
        if wait:
            self.wait_until_up()

    def wait_until_up(self) -> None:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        path = self.env.get("STREAMLIT_SERVER_BASE_URL_PATH", "")
        for _ in range(3000):
            try:
                opener.open(f"http://{HOST}:{self.port}{path}/_stcore/health").close()
                return
            except OSError:
                assert self.process.poll() is None, self.log.read_text()
                time.sleep(0.02)
        raise TimeoutError(self.log.read_text())

    def stop(self) -> None:
        """Kill the process with SIGKILL."""
        self.process.kill()
        self.process.wait()

    @property
    def key(self) -> str:
        """The organiser's key, or an empty string if another process generated it."""
        return "".join(re.findall(r"Organiser's key: (\S+)", self.log.read_text()))

    def run_cli(self, *arguments: object) -> str:
        command = [sys.executable, "-m", "nantonac", *map(str, arguments)]
        return subprocess.run(
            command, env=self.env, check=True, capture_output=True, text=True
        ).stdout


class Proxy:
    """nginx with docs/nginx.conf. It also logs, and listens on a second port without TLS."""

    def __init__(self, directory: Path, servers: Sequence[Server]) -> None:
        self.port, self.plain_port = find_free_port(), find_free_port()
        self._log = directory / "access.log"
        site_config = (BUNDLE_DIRECTORY / "docs" / "nginx.conf").read_text(encoding="utf-8")
        first, second = re.findall(r" *server 127.*\n", site_config)
        for original, replacement in {
            first + second: "".join(first.replace("8501", str(server.port)) for server in servers),
            "listen 443 ssl;": f"listen {HOST}:{self.port} ssl; listen {HOST}:{self.plain_port};",
            "/etc/ssl/survey": str(directory),
            "access_log off;": f"access_log {self._log} tried;",
        }.items():
            assert original in site_config
            site_config = site_config.replace(original, replacement)
        temp_paths = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        (directory / "nginx.conf").write_text(
            f"daemon off; master_process off; pid {directory}/pid; user root root;"
            "events { worker_connections 8192; } worker_rlimit_nofile 16384; http { access_log off;"
            "log_format tried '$request_method|$uri|$status|$upstream_addr';"
            f"{''.join(f'{name}_temp_path {directory};' for name in temp_paths)}\n{site_config}}}"
        )
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=a"
        files = ["-keyout", "privkey.pem", "-out", "fullchain.pem"]
        subprocess.run([*request.split(), *files], cwd=directory, check=True, capture_output=True)
        self.process = subprocess.Popen(["nginx", "-e", "stderr", "-c", directory / "nginx.conf"])
        while not (directory / "pid").exists():
            assert self.process.poll() is None
            time.sleep(0.05)

    def read_upstream_ports(self, method: str, path: str = "/") -> list[list[int]]:
        """Return the upstream ports that nginx tried, in order, for each successful request."""
        lines = (line.split("|") for line in self._log.read_text().splitlines())
        return [
            [int(port) for port in re.findall(r":(\d+)", upstreams)]
            for request_method, uri, status, upstreams in lines
            if request_method == method and re.fullmatch(path, uri) and int(status) < 400
        ]

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()


@contextmanager
def create_scratch_schema(server_url: str) -> Iterator[str]:
    """Yield the URL of an empty schema on a PostgreSQL server, then drop the schema."""
    url, schema = sa.make_url(server_url), f"scratch_{secrets.token_hex(6)}"
    admin = sa.create_engine(url.set(drivername="postgresql+psycopg"), isolation_level="AUTOCOMMIT")
    with admin.connect() as connection:
        connection.exec_driver_sql(f"CREATE SCHEMA {schema}")
        try:
            schema_url = url.update_query_dict({"options": f"-csearch_path={schema}"})
            yield schema_url.render_as_string(hide_password=False)
        finally:
            connection.exec_driver_sql(f"DROP SCHEMA {schema} CASCADE")
    admin.dispose()
