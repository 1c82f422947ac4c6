"""A real broker, and a link to it that can be cut."""

import contextlib
import math
import socket
import subprocess
import threading
import time

from helpers import free_port, program, until


class NatsServer:
    def __init__(self, folder, *options):
        self.port = free_port()
        self.url = f"nats://127.0.0.1:{self.port}"
        self._line = [program("nats-server"), "-a", "127.0.0.1", "-p", self.port, "-js", "-sd", folder, *options]
        self.start()

    def start(self):
        self.process = subprocess.Popen(list(map(str, self._line)), stderr=subprocess.DEVNULL)
        until(self._listening)

    def _listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def kill(self):
        self.process.kill()
        self.process.wait()


class Link:
    """Passes TCP on to a port. While it is cut, bytes vanish without a word, as on a failed route."""

    def __init__(self, port, bits_per_s=math.inf):
        self._bits_per_s = bits_per_s
        self._server, self._port = socket.create_server(("127.0.0.1", 0)), port
        self.url = f"nats://127.0.0.1:{self._server.getsockname()[1]}"
        self.cut = False
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        while True:
            near, _ = self._server.accept()
            with contextlib.suppress(OSError):
                far = socket.create_connection(("127.0.0.1", self._port))
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._pass, args=ends, daemon=True).start()

    def _pass(self, source, sink):
        holed = False
        with contextlib.suppress(OSError):
            while (data := source.recv(1 << 16)) and (self.cut or not holed):
                holed |= self.cut
                if not holed:
                    sink.sendall(data)
                    time.sleep(8 * len(data) / self._bits_per_s)
        for end in (source, sink):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
        source.close()
