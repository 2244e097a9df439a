import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import uvicorn
import uvloop

from nantonac.web.http.listeners import enable_burst_accepts


def test_server_burst_of_connections_is_accepted_in_few_loop_iterations(monkeypatch):
    monkeypatch.setattr(uvicorn.Server, "startup", uvicorn.Server.startup)  # Restored afterwards.
    enable_burst_accepts()
    server = uvicorn.Server(uvicorn.Config(lambda: None, lifespan="off", log_config=None))

    async def count_iterations():
        with ExitStack() as stack:
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            task = asyncio.create_task(server.serve([listener]))
            while not (server.started or task.done()):
                await asyncio.sleep(0)
            for _ in range(100):
                stack.enter_context(socket.create_connection(listener.getsockname()))
            iteration_count = 0
            while len(server.server_state.connections) < 100:
                await asyncio.sleep(0)
                iteration_count += 1
            server.should_exit = True
            await task
        return iteration_count

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(uvloop.run, count_iterations()).result() < 50
