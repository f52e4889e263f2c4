"""A cell's only way out. It takes the run's connections, and has the worker make them under the egress policy.

Clients that read `http_proxy` connect to the relay by themselves. For all others, including native libraries and
child processes, the seccomp filter pauses each `connect`. The relay asks the worker to connect to that host. If the
worker cannot, the call fails. If it can, the relay listens at the very address that was dialled, which works because
every address is local in a cell, and lets the call go on.
"""

import contextlib
import errno
import json
import os
import selectors
import socket
import time
from collections import deque
from collections.abc import Callable

from . import linux, network
from .connect_call import ConnectCall, Destination
from .connections import Connection, Connections
from .placeholder_dns import PlaceholderDns

_MOST_CONNECTIONS = 128
_MOST_FAILURES = 256
_IP_FREEBIND = 15
# A paused call stops its thread, which an event loop does not expect of a non-blocking socket. So such calls are
# paused for this long in any one period, together. After that a call succeeds at once, and a failure is a reset.
_PAUSE_SECONDS, _PERIOD_SECONDS = 0.25, 1.25


class Relay:
    def __init__(self, descriptors: list[int], failures: int, run_id: bytes, connections: Connections) -> None:
        """`descriptors` are from `network.set_up`. `failures` is a file in which the run can read why it failed."""
        self._namespace, proxy, queries = descriptors
        self.network_id = os.fstat(self._namespace).st_ino
        self._failures = failures
        self._failure_count = 0
        self._has_routes = False
        self._run_id = run_id
        self._table = connections
        self._connections: list[Connection] = []
        self._dns = PlaceholderDns()
        self._paused: dict[Connection, tuple[ConnectCall, Destination, float]] = {}
        self._pause_ends_at = self._period_ends_at = 0.0
        self._listeners: dict[Destination, tuple[socket.socket, deque[Connection]]] = {}
        self._proxy = socket.socket(socket.AF_INET, socket.SOCK_STREAM, 0, proxy)
        self._queries = socket.socket(socket.AF_INET, socket.SOCK_DGRAM, 0, queries)
        self._watch(self._proxy, self._accept_for_proxy)
        self._watch(self._queries, self._answer_query)

    def dial(self, call: ConnectCall, destination: Destination) -> None:
        address, port = destination
        is_loopback = address.is_loopback or address.is_unspecified
        is_own = is_loopback and destination not in self._listeners and self._has_own_server(destination)
        # Some clients call `connect` again to learn how the first call went.
        socket_id = call.socket_id()
        if is_own or any(connection.socket_id == socket_id for connection in self._connections):
            call.resume()
            return
        if not self._has_room():
            return call.fail(errno.EMFILE)
        pause_until = float("inf") if is_loopback or call.is_blocking() else self._pause_deadline()
        host = self._dns.host_at(str(address))
        connection = self._open(f"{host} {port}".encode())
        connection.on_answer = lambda failure: self._answered(connection, failure)
        self._paused[connection] = (call, destination, pause_until)
        self.resume_overdue(time.monotonic())

    def resume_overdue(self, now: float) -> None:
        for connection in [each for each, (_, _, until) in self._paused.items() if until <= now]:
            self._resume(connection)

    def close(self) -> None:
        for destination in list(self._listeners):
            while destination in self._listeners and self._accept(destination):
                pass
        for connection in self._connections:
            connection.finish()
        for server in (self._proxy, self._queries, *(listener for listener, _ in self._listeners.values())):
            self._table.selector.unregister(server)
            server.close()
        os.close(self._namespace)

    def _watch(self, server: socket.socket, callback: Callable[[], object]) -> None:
        server.setblocking(False)
        self._table.selector.register(server, selectors.EVENT_READ, callback)

    def _has_room(self) -> bool:
        self._connections = [connection for connection in self._connections if not connection.closed]
        return max(len(self._connections), len(self._listeners)) < _MOST_CONNECTIONS

    def _open(self, target: bytes = b"") -> Connection:
        self._connections.append(self._table.open(self._run_id, target))
        return self._connections[-1]

    def _pause_deadline(self) -> float:
        now = time.monotonic()
        if now >= self._period_ends_at:
            self._pause_ends_at, self._period_ends_at = now + _PAUSE_SECONDS, now + _PERIOD_SECONDS
        return self._pause_ends_at

    def _answered(self, connection: Connection, failure: bytes | None) -> None:
        if failure is None:
            if connection in self._paused:
                self._resume(connection)
            return
        if self._failure_count < _MOST_FAILURES:
            self._failure_count += 1
            with contextlib.suppress(OSError):
                os.write(self._failures, failure + b"\n")
        if connection in self._paused:
            call, _, _ = self._paused.pop(connection)
            call.fail(getattr(errno, json.loads(failure)["errno"], errno.EHOSTUNREACH))

    def _resume(self, connection: Connection) -> None:
        call, destination, _ = self._paused.pop(connection)
        try:
            socket_id = call.socket_id()
            if destination not in self._listeners:
                listener = self._bind(destination)
                listener.listen(_MOST_CONNECTIONS)
                self._listeners[destination] = (listener, deque())
                self._watch(listener, lambda: self._accept(destination))
        except OSError as error:
            call.fail(error.errno or errno.EHOSTUNREACH)
            return connection.close()
        if call.resume():
            connection.socket_id = socket_id
            self._listeners[destination][1].append(connection)
        else:
            connection.close()
            self._stop_listening_if_done(destination)

    def _bind(self, destination: Destination) -> socket.socket:
        address, port = destination
        # A socket belongs to the namespace in which it is made. The router has no other use for a network.
        linux.setns(self._namespace, linux.NEW_NETWORK)
        if not self._has_routes:
            network.make_every_address_local()
            self._has_routes = True
        server = socket.socket(socket.AF_INET if address.version == 4 else socket.AF_INET6)
        try:
            server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            server.setsockopt(socket.IPPROTO_IP, _IP_FREEBIND, 1)
            server.bind((str(address), port))
        except OSError:
            server.close()
            raise
        return server

    def _has_own_server(self, destination: Destination) -> bool:
        try:
            self._bind(destination).close()
        except OSError:
            return True
        return False

    def _accept(self, destination: Destination) -> bool:
        """Connections to one destination are alike, so they are paired in order."""
        listener, waiting = self._listeners[destination]
        try:
            accepted, _ = listener.accept()
        except OSError:
            return False
        waiting.popleft().attach(accepted)
        self._stop_listening_if_done(destination)
        return True

    def _stop_listening_if_done(self, destination: Destination) -> None:
        listener, waiting = self._listeners[destination]
        if not waiting:
            del self._listeners[destination]
            self._table.selector.unregister(listener)
            listener.close()

    def _accept_for_proxy(self) -> None:
        with contextlib.suppress(OSError):
            accepted, _ = self._proxy.accept()
            if self._has_room():
                self._open().attach(accepted)
            else:
                accepted.close()

    def _answer_query(self) -> None:
        with contextlib.suppress(OSError):
            query, client = self._queries.recvfrom(512)
            if answer := self._dns.answer(query):
                self._queries.sendto(answer, client)
