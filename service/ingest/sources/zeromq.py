"""ZeroMQ, connecting to a sink that binds."""

import struct
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import zmq

from ....signals.arrays import Complex64Array
from ....signals.errors import InputError
from ....signals.formats.gnuradio_stream import Decoder, Part
from ....signals.formats.samples import sample_format
from ....signals.stream import Event, Gap, Garbage, Packet, Retune
from ....signals.tuner import Band
from .base import POLL_S, SourceError
from .url import SourceUrl

MAX_MESSAGE_BYTES = 64 << 20
READ_BYTES = 1 << 20
QUEUED_MESSAGES = 100  # ZeroMQ limits only their number, so most of a backlog is kept here, where it is weighed
BACKLOG_BYTES = 32 << 20
OVERHEAD_BYTES = 256  # of each message
REQUESTED_ITEMS = 1 << 16
_NOBLOCK, _RCVMORE = int(zmq.NOBLOCK), int(zmq.RCVMORE)  # plain integers pass faster than enums
_KINDS = {"sub": zmq.SUB, "pull": zmq.PULL, "req": zmq.REQ}


@dataclass(frozen=True)
class Options:
    socket: str
    tags: bool | None
    pdu: bool | None
    swap_iq: bool

    @staticmethod
    def read(url: SourceUrl) -> "Options":
        if (socket := url.options.get("socket", "sub").lower()) not in _KINDS:
            raise InputError("socket must be sub, pull or req: the partner of GNU Radio's PUB, PUSH or REP sink")
        return Options(socket, url.flag("tags"), url.flag("pdu"), bool(url.flag("swap_iq")))


class ZeroMqSource:
    silence_limit_s = None  # a sender may pause, and reconnecting would lose the first of what it then sends

    def __init__(self, url: SourceUrl, wanted: Band) -> None:
        self._options = options = Options.read(url)
        self._format = sample_format(url.hints.format or "cf32")
        self.band, self.quantum = url.hints.band.filled_from(wanted), self._format.quantum
        self._decoder = Decoder(self._format, self.band, options.tags, options.pdu)
        self._key = url.options.get("key", "").encode()
        self._request = struct.pack("<I", 1 if options.pdu else REQUESTED_ITEMS) if options.socket == "req" else b""

        self._socket = socket = zmq.Context.instance().socket(_KINDS[options.socket])
        socket.linger, socket.rcvhwm, socket.maxmsgsize = 0, QUEUED_MESSAGES, MAX_MESSAGE_BYTES
        socket.ipv6 = ":" in url.host
        # Keep-alives notice a sender whose host vanished without closing the connection.
        socket.tcp_keepalive, socket.tcp_keepalive_idle = 1, 3
        socket.tcp_keepalive_intvl, socket.tcp_keepalive_cnt = 1, 3
        if options.socket == "sub":
            socket.subscribe(self._key)
        self._monitor = socket.get_monitor_socket(zmq.EVENT_DISCONNECTED)
        self._poller = zmq.Poller()
        self._poller.register(socket, zmq.POLLIN)
        self._poller.register(self._monitor, zmq.POLLIN)
        try:
            socket.connect(f"tcp://{f'[{url.host}]' if socket.ipv6 else url.host}:{url.port}")
        except zmq.ZMQError as error:
            self.close()
            raise SourceError(f"cannot connect to {url.host}: {error}") from error
        if self._request:
            socket.send(self._request)
        self._heard = False
        self._backlog: deque[bytes] = deque()
        self._backlog_bytes = 0

    def read(self) -> Iterator[Event]:
        waiting = self._backlog or self._socket.poll(0)
        if not waiting and self._socket not in dict(self._poller.poll(int(POLL_S * 1000))):
            if self._monitor.poll(0):
                # Start afresh: after an oversized message or a partner of the wrong kind, ZeroMQ never retries.
                hint = "" if self._heard else f"; is socket={self._options.socket} the partner of its sink?"
                raise SourceError(f"the sender closed the connection{hint}")
            return
        self._heard = True
        self._receive()
        for are_samples, parts in groupby(self._oldest(), lambda part: isinstance(part, bytes | memoryview)):
            if are_samples:
                yield self._oriented(self._format.decode(b"".join(parts)))  # pyright: ignore[reportArgumentType]
                continue
            for part in parts:
                assert isinstance(part, Gap | Retune | Packet | Garbage)
                yield Packet(self._oriented(part.samples)) if isinstance(part, Packet) else part

    def _receive(self) -> None:
        """Move what has come in to the backlog, a few reads' worth at a time."""
        receive, option = self._socket.recv, self._socket.getsockopt
        room = min(BACKLOG_BYTES - self._backlog_bytes, 4 * READ_BYTES)
        try:
            while room > 0:
                message = key = receive(_NOBLOCK)
                while option(_RCVMORE):
                    message = receive()
                room -= (size := len(message) + OVERHEAD_BYTES)
                # Subscriptions match by prefix, which would let "iq" mix in the stream "iq2".
                if not self._key or key == self._key:
                    self._backlog.append(message)
                    self._backlog_bytes += size
                if self._request:
                    self._socket.send(self._request)
        except zmq.Again:
            pass

    def _oldest(self) -> list[Part]:
        parts: list[Part] = []
        until = max(self._backlog_bytes - READ_BYTES, 0)
        while self._backlog_bytes > until:
            self._backlog_bytes -= len(message := self._backlog.popleft()) + OVERHEAD_BYTES
            parts += self._decoder.decode(message)
        return parts

    def _oriented(self, samples: Complex64Array) -> Complex64Array:
        if not self._options.swap_iq:
            return samples
        return samples.view(np.float32).reshape(-1, 2)[:, ::-1].copy().view(np.complex64).ravel()

    def close(self) -> None:
        self._socket.disable_monitor()
        self._monitor.close(0)
        self._socket.close()


open_source = ZeroMqSource
