"""Carries runs' TCP connections over the one stream to the worker. `connections.ts` is the other end."""

import base64
import contextlib
import itertools
import selectors
import socket
import struct
from collections.abc import Callable

# What may be sent and not yet acknowledged, shared among a session's connections. The worker has the same two.
_WINDOW = 2 << 20
_CHUNK = 1 << 16
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)


class Connection:
    """The worker may open its side, and even send on it, before the run's socket has been attached."""

    def __init__(self, connection_id: int, table: "Connections") -> None:
        self.id = connection_id
        self.closed = False
        # The run's own socket, once its `connect` has been let go on.
        self.socket_id: int | None = None
        # Called with the worker's answer: None when it has connected, or else its failure as JSON.
        self.on_answer: Callable[[bytes | None], None] = lambda failure: None
        self._table = table
        self._socket: socket.socket | None = None
        self._events = 0
        self._unwritten = bytearray()
        self._unacknowledged = 0
        self._run_ended = self._worker_ended = self._worker_closed = False

    def attach(self, accepted: socket.socket) -> None:
        if self.closed:
            accepted.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
            return accepted.close()
        accepted.setblocking(False)
        accepted.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket = accepted
        self._pump()

    def receive(self, verb: bytes, number: int, data: bytearray) -> None:
        """A frame from the worker."""
        if verb == b"connected":
            self.on_answer(None)
        elif verb == b"refused":
            self.on_answer(bytes(data))
        elif verb == b"data":
            self._unwritten += data
        elif verb == b"ack":
            self._unacknowledged -= number
        self._worker_ended |= verb == b"end"
        self._worker_closed |= verb in (b"close", b"refused")
        self._pump()

    def finish(self) -> None:
        """The run is over. What it sent last still goes out."""
        with contextlib.suppress(OSError):
            while self._unacknowledged < 2 * self._table.window and self._read():
                pass
        self.close()

    def close(self) -> None:
        if self.closed:
            return
        self.closed = True
        self._watch(0)
        if self._socket:
            if not self._worker_ended:
                self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
            self._socket.close()
        self._table.forget(self)

    def _pump(self) -> None:
        """Moves what can be moved in each direction, and waits for the rest."""
        if self.closed:
            return
        try:
            self._write()
            if self._may_read():
                self._read()
        except OSError:
            return self.close()
        is_delivered = self._socket is not None and not self._unwritten
        if self._worker_closed and (is_delivered or not self._worker_ended):
            return self.close()
        self._watch(selectors.EVENT_READ * self._may_read() | selectors.EVENT_WRITE * bool(self._unwritten))

    def _may_read(self) -> bool:
        return not (self._run_ended or self._worker_closed) and self._unacknowledged < self._table.window

    def _read(self) -> bool:
        """Whether there may be more."""
        if not self._socket or self._run_ended:
            return False
        try:
            data = self._socket.recv(_CHUNK)
        except BlockingIOError:
            return False
        self._run_ended = not data
        self._unacknowledged += len(data)
        self._table.send(b"data %d %s\n" % (self.id, base64.b64encode(data)) if data else b"end %d\n" % self.id)
        return bool(data)

    def _write(self) -> None:
        if not self._socket:
            return
        if self._unwritten:
            with contextlib.suppress(BlockingIOError):
                written = self._socket.send(self._unwritten)
                del self._unwritten[:written]
                self._table.send(b"ack %d %d\n" % (self.id, written))
        if self._worker_ended and not self._unwritten:
            # It fails once the run has closed its side too, which the next read shows.
            with contextlib.suppress(OSError):
                self._socket.shutdown(socket.SHUT_WR)

    def _watch(self, events: int) -> None:
        if not self._socket or events == self._events:
            return
        if self._events:
            self._table.selector.unregister(self._socket)
        if events:
            self._table.selector.register(self._socket, events, self._pump)
        self._events = events


class Connections:
    """A session's open connections, by their numbers."""

    def __init__(self, selector: selectors.BaseSelector, send: Callable[[bytes], None]) -> None:
        self.selector = selector
        self.send = send
        self._ids = itertools.count(1)
        self._open: dict[int, Connection] = {}

    @property
    def window(self) -> int:
        return max(_WINDOW // max(len(self._open), 1), _CHUNK)

    def open(self, run_id: bytes, target: bytes = b"") -> Connection:
        """`target` is a host and a port. With none, the connection is to the worker's HTTP proxy."""
        connection = Connection(next(self._ids), self)
        self._open[connection.id] = connection
        self.send(b"open %d %s %s\n" % (connection.id, run_id, target))
        return connection

    def receive(self, verb: bytes, connection_id: int, number: int, data: bytearray) -> None:
        if connection_id in self._open:
            self._open[connection_id].receive(verb, number, data)

    def forget(self, connection: Connection) -> None:
        del self._open[connection.id]
        self.send(b"close %d\n" % connection.id)
