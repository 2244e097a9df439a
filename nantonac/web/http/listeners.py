"""Let the server accept a burst of connections while it is busy.

uvloop accepts one connection per listening socket in each iteration of the event loop. Under load
an iteration takes tens of milliseconds, so a class's connections would queue for seconds. Uvicorn
closes idle connections, so most submissions need a new one.
"""

import socket
import sys

import uvicorn

_LISTENER_COUNT = 32
_start_server = uvicorn.Server.startup


def enable_burst_accepts() -> None:
    """Make Uvicorn listen on duplicates of each socket, which Streamlit has no option for."""
    if sys.platform != "win32":  # Windows has no uvloop.
        uvicorn.Server.startup = _start_with_duplicates  # type: ignore[method-assign]


async def _start_with_duplicates(
    self: uvicorn.Server, sockets: list[socket.socket] | None = None
) -> None:
    if sockets:
        sockets += [listener.dup() for listener in sockets * (_LISTENER_COUNT - 1)]
    await _start_server(self, sockets)
