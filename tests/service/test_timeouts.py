import asyncio

from emitterwatch.service.runtime import timeouts


def test_only_stuck_clients_are_dropped_whatever_the_http_server(monkeypatch):
    """The server here has nothing of uvicorn's but the interfaces of asyncio and ASGI."""
    monkeypatch.setattr(timeouts, "CHECK_S", 0.02)
    answering = []

    async def app(scope, receive, send):
        await asyncio.Future()

    class Server(asyncio.Protocol):
        def connection_made(self, transport):
            self.transport = transport

        def data_received(self, data):
            ends = {
                "client": self.transport.get_extra_info("peername"),
                "server": self.transport.get_extra_info("sockname"),
            }
            answering.append(asyncio.ensure_future(guard({"method": data.decode(), **ends}, None, None)))

    async def main():
        async with await asyncio.get_running_loop().create_server(guard.protocol(Server), "127.0.0.1", 0) as server:
            clients = [await asyncio.open_connection(*server.sockets[0].getsockname()) for _ in range(2)]
            for (_, writer), method in zip(clients, (b"POST", b"GET"), strict=True):
                writer.write(method)
            running = asyncio.create_task(guard.run())
            assert await asyncio.wait_for(clients[0][0].read(), 20) == b""
            await asyncio.sleep(0.3)
            assert (clients[1][0].at_eof(), running.done()) == (False, False)
            clients[1][1].close()

    monkeypatch.setattr(timeouts, "UPLOAD_S", 0.1)
    guard = timeouts.Timeouts(app)
    asyncio.run(main())
