"""Joins the worker's one stream to many cells. `frames.ts` describes what passes on that stream."""

import itertools
import json
import os
import selectors
import socket
import time
from collections import deque

from .cell_link import CellLink

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..shapes import ServerConfig

_CHECK_SECONDS = 0.02


class Router:
    def __init__(self, config: "ServerConfig", control: socket.socket) -> None:
        self.config = config
        self.selector: selectors.BaseSelector = selectors.DefaultSelector()
        self._control = control
        self._cell_ids = itertools.count(1)
        self._ready = False
        self._open = True
        self._ordered = 0
        self._spares: deque[CellLink] = deque()
        self._waiting: dict[bytes, tuple[int, bytearray]] = {}
        self._running: dict[bytes, CellLink] = {}
        self._inspected: dict[int, bytes] = {}
        self._inbox = bytearray()
        self._outbox: list[bytes] = []
        self._orders: list[bytes] = []
        self._check_at = 0.0

    def serve(self) -> None:
        """Until the worker closes stdin, as it also does by dying."""
        self.selector.register(0, selectors.EVENT_READ, self._on_worker)
        self.selector.register(self._control, selectors.EVENT_READ, self._on_fork_server)
        self._restock(max(self.config["spares"], 1))
        while self._open:
            self._flush()
            wait = max(self._check_at - time.monotonic(), 0) if self._running else None
            for key, _ in self.selector.select(wait):
                # An earlier callback may have closed this descriptor, and another reused its number.
                if self.selector.get_map().get(key.fd) is key:
                    key.data()
            now = time.monotonic()
            if self._running and now >= self._check_at:
                for link in list(self._running.values()):
                    link.check(now)
                self._check_at = time.monotonic() + _CHECK_SECONDS

    def send(self, frame: bytes) -> None:
        self._outbox.append(frame)

    def warmed(self, link: CellLink) -> None:
        self._ordered -= 1
        self._spares.append(link)
        if not self._ready:
            self._ready = True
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

    def _flush(self) -> None:
        """The worker first, as a caller is waiting there."""
        unsent = memoryview(b"".join(self._outbox))
        self._outbox.clear()
        while unsent:
            unsent = unsent[os.write(1, unsent) :]
        for order in self._orders:
            self._control.send(order)
        self._orders.clear()

    def _on_worker(self) -> None:
        data = os.read(0, 1 << 18)
        self._open = bool(data)
        self._inbox += data
        while (end := self._inbox.find(b"\n")) >= 0:
            verb, run_id, *numbers = bytes(self._inbox[:end]).split()
            end += 1
            if verb == b"run":
                timeout_ms, size = map(int, numbers)
                if len(self._inbox) < end + size:
                    return
                self._waiting[run_id] = (timeout_ms, self._inbox[end : end + size])
                end += size
                self._dispatch()
                self._restock(self.config["spares"])
            elif run_id in self._running:
                self._running[run_id].close(b"stopped")
            elif self._waiting.pop(run_id, None):
                self.send(b"ended %s stopped\n" % run_id)
            del self._inbox[:end]

    def _on_fork_server(self) -> None:
        message, descriptors, _, _ = socket.recv_fds(self._control, 4096, 4)
        if not message:
            raise OSError("The session's fork server ended.")
        verb, cell_id, *detail = message.split(b" ", 2)
        if verb == b"made":
            CellLink(int(cell_id), descriptors, self)
        elif verb == b"exited":
            self.send(b"ended %s exit %s\n" % (self._inspected.pop(int(cell_id)), detail[0]))
        else:
            self._orders.append(b"end %s" % cell_id)
            self._not_made(detail[0].decode())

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
            if not self._running:
                self._check_at = time.monotonic() + _CHECK_SECONDS
            run_id = next(iter(self._waiting))
            link = self._running[run_id] = self._spares.popleft()
            link.start(run_id, *self._waiting.pop(run_id))

    def _restock(self, spares: int) -> None:
        while self._ordered + len(self._spares) < len(self._waiting) + spares:
            self._ordered += 1
            self._orders.append(b"make %d" % next(self._cell_ids))
