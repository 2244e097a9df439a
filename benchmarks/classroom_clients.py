"""Simulated browsers for the benchmarks, over HTTP and websockets. They use only 127.0.0.1."""

import gzip
import json
import random
import re
import socket
import struct
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

import httptools
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from streamlit.proto.WidgetStates_pb2 import WidgetState
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect
from websockets.typing import Origin, Subprotocol

HOST = "127.0.0.1"
TIMEOUT_SECONDS = 60  # The timeout of every network operation.
_RUN_TIMEOUT_SECONDS = 600  # A script run may wait for many fits to a large data set.


class _Reply:
    """An HTTP response. The parser calls the `on_*` methods."""

    def __init__(self) -> None:
        self.headers: list[tuple[bytes, bytes]] = []
        self.chunks: list[bytes] = []
        self.status, self.is_complete = 0, False

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers.append((name.lower(), value))

    def on_body(self, chunk: bytes) -> None:
        self.chunks.append(chunk)

    def on_message_complete(self) -> None:
        self.is_complete = True


class Browser:
    """A keep-alive connection and a cookie jar.

    All browsers share one GIL, so http.client's slow parser would count as the server's latency.
    """

    def __init__(self, port: int) -> None:
        self.port = port
        self._connection: socket.socket | None = None
        self.cookies: dict[str, str] = {}
        self.received_bytes = 0
        self.origin = f"https://{HOST}:{port}"  # Through a proxy, signing in requires HTTPS.

    @property
    def cookie_header(self) -> str:
        return "; ".join(f"{name}={value}" for name, value in self.cookies.items())

    def request(self, method: str, path: str, body: str = "") -> bytes:
        """Return the decoded body of the response."""
        reply = self._fetch_reply(method, path, body)
        content = b"".join(reply.chunks)
        is_compressed = (b"content-encoding", b"gzip") in reply.headers
        return gzip.decompress(content) if is_compressed else content

    def _fetch_reply(self, method: str, path: str, body: str = "") -> _Reply:
        """Retry after a connection error or a 5xx status, as the respondent's page does."""
        message = (
            f"{method} {path} HTTP/1.1\r\nHost: {HOST}:{self.port}\r\nOrigin: {self.origin}\r\n"
            f"Cookie: {self.cookie_header}\r\nAccept-Encoding: gzip\r\n"
            f"Content-Length: {len(body.encode())}\r\n\r\n{body}"
        ).encode()
        for attempt in range(2 * TIMEOUT_SECONDS):
            try:
                if (reply := self._send_message(message)).status < 500:
                    break
            except ConnectionError:
                self.close()
            time.sleep(0.5 if attempt else 0)  # The server closes idle connections.
        else:
            raise TimeoutError(f"{method} {path} still failed after {TIMEOUT_SECONDS} s.")
        if reply.status >= 400:
            raise RuntimeError(f"{method} {path} returned status {reply.status}.")
        for header, line in reply.headers:
            if header == b"set-cookie":
                name, _, value = line.decode().partition(";")[0].partition("=")
                self.cookies[name] = value
        return reply

    def close(self) -> None:
        """Drop the connection. The next request opens another."""
        if self._connection:
            self._connection.close()
            self._connection = None

    def _send_message(self, message: bytes) -> _Reply:
        if not self._connection:
            self._connection = socket.create_connection((HOST, self.port), TIMEOUT_SECONDS)
            # With the kernel's timeout, a send or a receive needs no poll() before it.
            self._connection.settimeout(None)
            timeout = struct.pack("ll", TIMEOUT_SECONDS, 0)
            self._connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, timeout)
        self._connection.sendall(message)
        parser = httptools.HttpResponseParser(reply := _Reply())
        while not reply.is_complete:
            if not (received := self._connection.recv(2**16)):
                raise ConnectionResetError("The server closed the connection.")
            self.received_bytes += len(received)
            parser.feed_data(received)
        reply.status = parser.get_status_code()
        return reply


class Tab(Browser):
    """A Streamlit page, over its websocket."""

    def __init__(self, port: int, page: str) -> None:
        super().__init__(port)
        self.page, self.page_hash, self.query, self.fragment = page, "", "", ""
        self.elements: list[Any] = []
        self.fragment_ids: dict[str, str] = {}  # By component id.
        self.arrival_times: dict[str, float] = {}  # Of the run's first element of each kind.
        self.request("GET", f"/{page}")
        self._connect()

    def _connect(self) -> None:
        self.socket = connect(
            f"ws://{HOST}:{self.port}/_stcore/stream",
            origin=Origin(self.origin),
            subprotocols=[Subprotocol("streamlit")],
            additional_headers={"Cookie": self.cookie_header},
            proxy=None,
            max_size=None,
            open_timeout=TIMEOUT_SECONDS,
        )
        self._run()

    def sign_in(self, key: str) -> None:
        """Post the sign-in form, then reconnect with the cookie, as the redirect would."""
        self.request("POST", "/organiser-cookie", urlencode({"key": key}))
        self.socket.close()
        self._connect()

    def run(self, *widgets: WidgetState, fragment: str = "") -> None:
        try:
            self._run(*widgets, fragment=fragment)
        except ConnectionClosed:
            self._connect()

    def _run(self, *widgets: WidgetState, fragment: str = "") -> None:
        request = BackMsg()
        state = request.rerun_script
        state.page_name, state.page_script_hash = self.page, self.page_hash
        state.query_string, state.fragment_id = self.query, fragment
        state.widget_states.widgets.extend(widgets)
        self.socket.send(request.SerializeToString())
        self.elements, deadline = [], time.monotonic() + _RUN_TIMEOUT_SECONDS
        self.arrival_times = {}
        while time.monotonic() < deadline:
            message = ForwardMsg.FromString(self.socket.recv(TIMEOUT_SECONDS, decode=False))
            match message.WhichOneof("type"):
                case "delta":
                    self.elements.append(element := message.delta.new_element)
                    self.fragment_ids[element.bidi_component.id] = message.delta.fragment_id
                    self.arrival_times.setdefault(element.WhichOneof("type"), time.perf_counter())
                case "navigation":
                    self.page_hash = message.navigation.page_script_hash
                case "page_info_changed":
                    self.query = message.page_info_changed.query_string
                case "auto_rerun":
                    self.fragment = message.auto_rerun.fragment_id
                case "script_finished":
                    if message.script_finished != ForwardMsg.FINISHED_EARLY_FOR_RERUN:
                        return
                    self.elements = []
        raise TimeoutError(f"The page {self.page} did not finish.")

    def get_elements(self, kind: str) -> list[Any]:
        return [
            getattr(element, kind)
            for element in self.elements
            if element.WhichOneof("type") == kind
        ]

    def build_widget_state(self, kind: str, label: str, **value: Any) -> WidgetState:
        (widget_id,) = (element.id for element in self.get_elements(kind) if element.label == label)
        return WidgetState(id=widget_id, **value)

    def press(self, label: str, *widgets: WidgetState, fragment: str = "") -> None:
        self.run(
            self.build_widget_state("button", label, trigger_value=True),
            *widgets,
            fragment=fragment,
        )


class Projector(Browser):
    """Sends what room_projector.js sends."""

    def __init__(self, port: int, code: str, cookies: dict[str, str]) -> None:
        super().__init__(port)
        self.link, self.cookies, self.digest = f"/projector?room={code}", cookies, ""
        self.state: dict[str, Any] = {}

    def send_action(self, action: str, **payload: Any) -> None:
        payload |= {"action": action, "digest": self.digest, "stage": self.state.get("stage")}
        reply = json.loads(self.request("POST", self.link, json.dumps(payload)))
        self.digest, self.state = reply["digest"], reply.get("state", self.state)


class Phone(Browser):
    """Sends what survey.js and room_follow.js send."""

    def __init__(self, port: int, code: str) -> None:
        super().__init__(port)
        self.link = f"/?study={code}"
        self.screen: dict[str, Any] = {}
        self.status_token, self.extra = b"", ""

    def load(self) -> None:
        self._fetch_reply("GET", self.link)
        self.send_action(action="open")

    def send_action(self, **payload: Any) -> None:
        reply = json.loads(self.request("POST", self.link, json.dumps(payload)))
        if "html" not in reply:
            self.extra = reply["extra"]
            return
        if reply["html"] != self.screen.get("html"):
            self.status_token = b""
        self.screen = reply

    def build_random_answer(self) -> dict[str, Any]:
        """Return the request that submits a random answer to the current step."""
        ids = [item["id"] for item in self.screen["list"]["items"]]
        order = random.sample(ids, len(ids))
        ratings = {item_id: random.randint(1, 5) for item_id in ids}
        answer = order if self.screen["list"]["kind"] == "sort" else ratings
        return {"action": "submit", "key": self.screen["key"], "answer": answer, "moves": 5}

    def poll_until(self, is_done: Callable[[], object]) -> None:
        for _ in range(3 * TIMEOUT_SECONDS):
            if is_done():
                return
            time.sleep(random.uniform(0.75, 1.25))
            if (status_token := self.request("GET", self.screen["follow"])) != self.status_token:
                previous_html = self.screen["html"]
                self.send_action(
                    action="suggest" if 'id="suggestions"' in previous_html else "look"
                )
                match = re.search(r'data-pulse="(.*?)"', self.extra)
                status_token = match[1].encode() if match else status_token
                self.status_token = status_token if self.screen["html"] == previous_html else b""
        raise TimeoutError(f"The condition was still false after {3 * TIMEOUT_SECONDS} polls.")
