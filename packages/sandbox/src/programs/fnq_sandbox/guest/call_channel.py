"""The connection on which `tools` and `apis` reach the worker. `call-frames.ts` describes it."""

import asyncio
import contextlib
import itertools
import os
import socket
import struct
import threading
import weakref
from collections import deque
from collections.abc import Callable, Generator
from json import dumps, loads
from queue import SimpleQueue
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from ..shapes import ReplyHead

_ADDRESS = ("127.0.0.1", 3128)
_MARK = b"\0"
_PREFIX = struct.Struct("<III")
_CLOSED: "ReplyHead" = {
    "error": {"name": "Error", "message": "The connection to the worker was closed before the call was answered."}
}
# A task that never stops yielding must not keep an answer from the others.
_MOST_TURNS = 100

Request = tuple[dict[str, object], bytes]
Reply = tuple["ReplyHead", bytes]
Result = TypeVar("Result")
# One call, which yields each request and is sent its reply. The same steps then serve with and without `await`.
Steps = Generator[Request, Reply, Result]


class _Connection:
    """Any thread may send. One thread of its own reads the replies."""

    def __init__(self) -> None:
        self.pid = os.getpid()
        self.is_open = True
        self._socket = socket.socket()
        # The author may have set a default timeout for their own sockets.
        self._socket.settimeout(None)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.connect(_ADDRESS)
        self._socket.sendall(_MARK)
        self._ids = itertools.count(1)
        self._sending = threading.Lock()
        self._waiting: dict[int, Callable[[Reply], object]] = {}
        threading.Thread(target=self._receive, name="fnq-calls", daemon=True).start()

    def send(self, request: Request, deliver: Callable[[Reply], object]) -> None:
        head, body = dumps(request[0]).encode(), request[1]
        with self._sending:
            if not self.is_open:
                raise ConnectionError(_CLOSED["error"]["message"])
            request_id = next(self._ids)
            self._waiting[request_id] = deliver
            self._socket.sendall(_PREFIX.pack(request_id, len(head), len(body)) + head + body)

    def _receive(self) -> None:
        with contextlib.suppress(OSError, struct.error, ValueError), self._socket.makefile("rb") as replies:
            while True:
                request_id, head_bytes, body_bytes = _PREFIX.unpack(replies.read(_PREFIX.size))
                head, body = loads(replies.read(head_bytes)), replies.read(body_bytes)
                if len(body) < body_bytes:
                    break
                self._waiting.pop(request_id)((head, body))
        with self._sending:
            self.is_open = False
        for deliver in self._waiting.values():
            deliver((_CLOSED, b""))


class _Turns:
    """Delivers replies to an event loop one at a time, each once the tasks that the last one woke are waiting again.

    A repeat of the run gets its answers all at once, and must still make its calls in the order of the first attempt.
    """

    def __init__(self) -> None:
        self._replies: deque[tuple[asyncio.Future[Reply], Reply]] = deque()

    def add(self, future: "asyncio.Future[Reply]", reply: Reply) -> None:
        self._replies.append((future, reply))
        if len(self._replies) == 1:
            self._deliver_when_idle(0)

    def _deliver_when_idle(self, turns: int) -> None:
        future, reply = self._replies[0]
        loop = future.get_loop()
        if getattr(loop, "_ready", ()) and turns < _MOST_TURNS:
            loop.call_soon(self._deliver_when_idle, turns + 1)
            return
        self._replies.popleft()
        if not future.cancelled():
            future.set_result(reply)
        if self._replies:
            loop.call_soon(self._deliver_when_idle, 0)


class CallChannel:
    def __init__(self) -> None:
        self._connection: _Connection | None = None
        self._connecting = threading.Lock()
        self._turns: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, _Turns] = weakref.WeakKeyDictionary()

    def perform(self, steps: "Steps[Result]") -> Result:
        """Blocks the calling thread."""
        replies: SimpleQueue[Reply] = SimpleQueue()
        try:
            request = next(steps)
            while True:
                self._send(request, replies.put)
                request = steps.send(replies.get())
        except StopIteration as done:
            result: Result = done.value
            return result

    async def perform_awaiting(self, steps: "Steps[Result]") -> Result:
        """Lets the event loop's other tasks go on meanwhile."""
        try:
            request = next(steps)
            while True:
                request = steps.send(await self._future_reply(request))
        except StopIteration as done:
            result: Result = done.value
            return result

    def _future_reply(self, request: Request) -> "asyncio.Future[Reply]":
        loop = asyncio.get_running_loop()
        future: asyncio.Future[Reply] = loop.create_future()
        turns = self._turns.setdefault(loop, _Turns())

        def deliver(reply: Reply) -> None:
            # The loop may have been closed.
            with contextlib.suppress(RuntimeError):
                loop.call_soon_threadsafe(turns.add, future, reply)

        self._send(request, deliver)
        return future

    def _send(self, request: Request, deliver: Callable[[Reply], object]) -> None:
        with self._connecting:
            connection = self._connection
            # A forked child has its parent's socket, and not the thread that reads it.
            if not connection or not connection.is_open or connection.pid != os.getpid():
                connection = self._connection = _Connection()
        connection.send(request, deliver)
