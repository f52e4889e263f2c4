"""Joins the worker's one stream to many cells. `frames.ts` describes what passes on that stream."""

import contextlib
import itertools
import json
import os
import selectors
import socket
import time
from collections import deque

from .cell_link import CellLink, RunFrame
from .connect_call import ConnectCall
from .connections import Connections
from .memory_watch import MemoryWatch
from .outbox import Outbox

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..shapes import ServerConfig

_CHECK_SECONDS = 0.02
# With this many runs waiting for a cell, the session has enough to do until the next check.
_BACKLOG = 4
_FRAMES_WITH_BYTES = (b"run", b"data", b"refused")


class Router:
    def __init__(self, config: "ServerConfig", control: socket.socket) -> None:
        self.config = config
        self.selector: selectors.BaseSelector = selectors.DefaultSelector()
        self._outbox = Outbox()
        self.connections = Connections(self.selector, self._outbox.add_urgent)
        self._control = control
        self._cell_ids = itertools.count(1)
        self._ready = False
        self._open = True
        self._ordered = 0
        self._spares: deque[CellLink] = deque()
        self._waiting: dict[bytes, RunFrame] = {}
        self._running: dict[bytes, CellLink] = {}
        self._inspected: dict[int, bytes] = {}
        self._inbox = bytearray()
        self._orders: list[bytes] = []
        # None while there is nothing to check.
        self._check_at: float | None = None
        self._memory = MemoryWatch(config, self._outbox.add_urgent)

    def serve(self) -> None:
        """Until the worker closes stdin, as it also does by dying."""
        self.selector.register(0, selectors.EVENT_READ, self._on_worker)
        self.selector.register(self._control, selectors.EVENT_READ, self._on_fork_server)
        self._restock(max(self.config["spares"], 1))
        while self._open:
            self._flush()
            wait = None if self._check_at is None else max(self._check_at - time.monotonic(), 0)
            for key, _ in self.selector.select(wait):
                # An earlier callback may have closed this descriptor, and another reused its number.
                if self.selector.get_map().get(key.fd) is key:
                    key.data()
            if self._check_at is not None and time.monotonic() >= self._check_at:
                self._check()

    def send(self, frame: bytes) -> None:
        self._outbox.add(frame)

    def warmed(self, link: CellLink) -> None:
        self._ordered -= 1
        self._spares.append(link)
        if not self._ready:
            self._ready = True
            self._memory.measure_idle(link)
            self.send(b"ready\n")
        self._dispatch()

    def closed(self, link: CellLink, cause: bytes | None) -> None:
        self._orders.append(b"%s %d" % (b"inspect" if link.run_id and cause == b"exit" else b"end", link.cell_id))
        if link.run_id:
            del self._running[link.run_id]
            if cause == b"exit":
                self._inspected[link.cell_id] = link.run_id
            elif cause is not None:
                self.send(b"ended %s %s\n" % (link.run_id, cause))
        elif link in self._spares:
            self._spares.remove(link)
        else:
            self._not_made(link.printed or "A process ended while it was starting.")

    def _check(self) -> None:
        for link in list(self._running.values()):
            link.check(time.monotonic())
        self._memory.check(list(self._running.values()))
        self._outbox.flush(may_hold=False)
        self._check_at = time.monotonic() + _CHECK_SECONDS if self._running else None

    def _flush(self) -> None:
        """The worker first, as a caller is waiting there."""
        self._outbox.flush(may_hold=self._check_at is not None and len(self._waiting) >= _BACKLOG)
        for order in self._orders:
            self._control.send(order)
        self._orders.clear()

    def _on_worker(self) -> None:
        data = os.read(0, 1 << 18)
        self._open = bool(data)
        self._inbox += data
        while (end := self._inbox.find(b"\n")) >= 0:
            verb, name, *words = bytes(self._inbox[:end]).split()
            numbers = list(map(int, words))
            start = end + 1
            end = start + (numbers.pop() if verb in _FRAMES_WITH_BYTES else 0)
            if len(self._inbox) < end:
                return
            body = self._inbox[start:end]
            del self._inbox[:end]
            if verb == b"run":
                self._waiting[name] = RunFrame(numbers[0], numbers[1], numbers[2], body)
                self._dispatch()
                self._restock(self.config["spares"])
            elif verb == b"stop":
                self._stop(name)
            elif verb == b"pong":
                self._memory.worker_caught_up()
            else:
                self.connections.receive(verb, int(name), numbers[0] if numbers else 0, body)

    def _stop(self, run_id: bytes) -> None:
        if run_id in self._running:
            self._running[run_id].close(b"stopped")
        elif self._waiting.pop(run_id, None):
            self.send(b"ended %s stopped\n" % run_id)

    def _on_fork_server(self) -> None:
        message, descriptors, _, _ = socket.recv_fds(self._control, 4096, 8)
        if not message:
            raise OSError("The session's fork server ended.")
        verb, cell_id, *detail = message.split(b" ", 2)
        if verb == b"filtered":
            self.selector.register(descriptors[0], selectors.EVENT_READ, lambda: self._on_connect(descriptors[0]))
        elif verb == b"made":
            CellLink(int(cell_id), descriptors, self)
        elif verb == b"exited":
            cause = b"machine_memory" if self._memory.was_killed_by_kernel(int(detail[0])) else b"exit " + detail[0]
            self.send(b"ended %s %s\n" % (self._inspected.pop(int(cell_id)), cause))
        else:
            self._orders.append(b"end %s" % cell_id)
            self._not_made(detail[0].decode())

    def _on_connect(self, notifications: int) -> None:
        try:
            call = ConnectCall(notifications)
        except OSError:
            return
        with contextlib.suppress(OSError, OverflowError):
            destination, network_id = call.tcp_destination(), call.network_id()
            for link in self._running.values():
                if destination and link.relay and link.relay.network_id == network_id:
                    return link.relay.dial(call, destination)
        call.resume()

    def _not_made(self, why: str) -> None:
        """Fails one run, and not those that are going. The next to arrive tries again."""
        if not self._ready:
            raise OSError(why)
        self._ordered -= 1
        if len(self._waiting) > self._ordered:
            run_id, _ = self._waiting.popitem()
            self.send(b"ended %s no_process %s\n" % (run_id, json.dumps(why[-1000:]).encode()))

    def _dispatch(self) -> None:
        while self._waiting and self._spares:
            if self._check_at is None:
                self._check_at = time.monotonic() + _CHECK_SECONDS
            run_id = next(iter(self._waiting))
            link = self._running[run_id] = self._spares.popleft()
            link.start(run_id, self._waiting.pop(run_id))

    def _restock(self, spares: int) -> None:
        while self._ordered + len(self._spares) < len(self._waiting) + spares:
            self._ordered += 1
            self._orders.append(b"make %d" % next(self._cell_ids))
