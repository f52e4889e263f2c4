"""The router's side of one cell: its payload, its output and its verdict. All that it reads is untrusted."""

import codecs
import json
import os
import selectors
import socket
import struct
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, Protocol

from .connections import Connections
from .relay import Relay
from .usage import Usage

if TYPE_CHECKING:
    from ..shapes import ServerConfig

_CHUNK = 1 << 18
# Room for an error's name, message and frames, however they are escaped.
_ERROR_BYTES = 2 << 20


class RunFrame(NamedTuple):
    timeout_ms: int
    memory_mb: int
    # Zero for no limit.
    cpu_ms: int
    payload: bytearray


class Owner(Protocol):
    config: "ServerConfig"
    selector: selectors.BaseSelector
    connections: Connections

    def send(self, frame: bytes) -> None: ...
    def warmed(self, link: "CellLink") -> None: ...
    def closed(self, link: "CellLink", cause: bytes | None) -> None: ...


class CellLink:
    """warming ─▶ spare ─▶ running ─▶ lingering, and from each to closed."""

    def __init__(self, cell_id: int, descriptors: list[int], owner: Owner) -> None:
        channel, self._output, self._proc, self._failures, *self._for_relay = descriptors
        self.cell_id = cell_id
        self.run_id = b""
        self.state = "warming"
        self.printed = ""
        self.relay: Relay | None = None
        # With its scratch folders, as of the last check, and how much that was more than at the one before.
        self.memory_bytes = self.growth = 0
        self._owner = owner
        self._limits = owner.config["limits"]
        self._channel = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM, 0, channel)
        guest_pid, _, _ = struct.unpack("3i", self._channel.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
        self.usage = Usage(self._proc, self._failures, guest_pid)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        # One character too many tells the worker that there was more.
        self._room = self._limits["stdoutChars"] + 1
        self._payload = memoryview(b"")
        self._verdict = bytearray()
        self._verdict_lines = 0
        self._announced = False
        self._may_give_bytecode = True
        self._started_at = self._deadline = self._cpu_before = self._cpu_limit_ms = 0.0
        self._memory_limit = self._reported_mb = 0
        self._watched: set[int] = set()
        self._channel.setblocking(False)
        os.set_blocking(self._output, False)
        self._watch(channel, self._on_channel)
        self._watch(self._output, self._read_output)

    def start(self, run_id: bytes, run: RunFrame) -> None:
        self.run_id = run_id
        self.state = "running"
        self.relay = Relay(self._for_relay, self._failures, run_id, self._owner.connections)
        self._for_relay = []
        self._started_at = time.monotonic()
        self._deadline = self._started_at + run.timeout_ms / 1000
        self._memory_limit = run.memory_mb << 20
        self._cpu_limit_ms = run.cpu_ms or float("inf")
        self._cpu_before = self.usage.cpu_ms()
        self._payload = memoryview(run.payload)
        self._write_payload()
        if self._payload:
            self._owner.selector.modify(self._channel.fileno(), selectors.EVENT_WRITE, self._on_writable)

    def check(self, now: float) -> None:
        """Called many times a second while the run goes on."""
        if self.relay:
            self.relay.resume_overdue(now)
        if now >= self._deadline:
            self.close(b"timeout")
        elif self._cpu_ms() > self._cpu_limit_ms:
            self.close(b"cpu")
        elif self._measure_memory(now) > self._memory_limit:
            self.close(b"memory")
        elif self.usage.guest_has_exited():
            # A child may be holding the channel open.
            while self._on_channel():
                pass
            self.close(b"exit")
        elif self.state == "running":
            if not self._announced:
                self._announced = True
                self._owner.send(b"started %s\n" % self.run_id)
            self._send_output()

    def close(self, cause: bytes | None) -> None:
        """`cause` is None when the worker has had its verdict, and waits for nothing more."""
        if self.state == "closed":
            return
        if cause is not None:
            self._drain_output()
        if self.state == "running" and cause is not None:
            self._send_output()
            self._send_spent(self._cpu_ms())
        if self.relay:
            self.relay.close()
        self.state = "closed"
        for descriptor in self._watched:
            self._owner.selector.unregister(descriptor)
        self._owner.closed(self, cause)
        self._channel.close()
        for descriptor in (self._output, self._proc, self._failures, *self._for_relay):
            os.close(descriptor)

    def _cpu_ms(self) -> float:
        return self.usage.cpu_ms() - self._cpu_before

    def _measure_memory(self, now: float) -> int:
        """Tells the worker what the cell takes. Returns the part that counts toward the run's limit."""
        in_processes = self.usage.memory(now, self._memory_limit)
        self.growth = in_processes + self.usage.scratch_bytes() - self.memory_bytes
        self.memory_bytes += self.growth
        megabytes = (self.memory_bytes >> 20) + 1
        if megabytes != self._reported_mb:
            self._reported_mb = megabytes
            self._owner.send(b"memory %s %d\n" % (self.run_id, megabytes))
        return in_processes

    def _watch(self, descriptor: int, callback: Callable[[], object]) -> None:
        self._watched.add(descriptor)
        self._owner.selector.register(descriptor, selectors.EVENT_READ, callback)

    def _write_payload(self) -> None:
        try:
            self._payload = self._payload[self._channel.send(self._payload) :]
            if not self._payload:
                self._channel.shutdown(socket.SHUT_WR)
                self._payload = memoryview(b"")
        except BlockingIOError:
            pass
        except OSError:
            # The guest is gone, which the next read will show.
            self._payload = memoryview(b"")

    def _on_writable(self) -> None:
        self._write_payload()
        if not self._payload:
            self._owner.selector.modify(self._channel.fileno(), selectors.EVENT_READ, self._on_channel)

    def _on_channel(self) -> bool:
        """Whether there may be more to read."""
        if self.state == "closed":
            return False
        try:
            data = self._channel.recv(_CHUNK)
        except BlockingIOError:
            return False
        except OSError:
            data = b""
        if not data:
            self.close(b"exit")
        elif self.state == "warming":
            self.state = "spare"
            self._owner.warmed(self)
        elif self.state == "running":
            self._verdict += data
            self._verdict_lines += data.count(b"\n")
            if self._verdict_lines and self._may_give_bytecode:
                self._pass_on_bytecode()
            if len(self._verdict) > self._limits["resultBytes"] + _ERROR_BYTES:
                self.close(b"too_large")
            elif self._verdict_lines >= 3:
                self._send_verdict()
        return self.state == "running"

    def _pass_on_bytecode(self) -> None:
        """Only the first line can be this. Any later one may come from the author's code."""
        self._may_give_bytecode = False
        if self._verdict.startswith(b"bytecode "):
            line, self._verdict = self._verdict.split(b"\n", 1)
            self._verdict_lines -= 1
            self._owner.send(b"bytecode %s %s\n" % (self.run_id, line.partition(b" ")[2]))

    def _send_verdict(self) -> None:
        """The guest writes three lines: `done` or `lingering` with any warning, its error, and its result."""
        cpu_ms = self._cpu_ms()
        if cpu_ms > self._cpu_limit_ms:
            return self.close(b"cpu")
        first, error, result, _ = self._verdict.split(b"\n", 3)
        self._verdict.clear()
        after, _, warning = first.partition(b" ")
        lingers = after == b"lingering"
        self._drain_output()
        self._send_output()
        self._send_spent(cpu_ms)
        if warning:
            self._owner.send(b"warning %s %s\n" % (self.run_id, warning))
        if error:
            self._owner.send(b"error %s %s\n" % (self.run_id, error))
        elif result:
            self._owner.send(b"result %s %s\n" % (self.run_id, result))
        self._owner.send(b"%s %s\n" % (b"lingering" if lingers else b"done", self.run_id))
        if lingers:
            self.state = "lingering"
        else:
            self.close(None)

    def _send_spent(self, cpu_ms: float) -> None:
        self._owner.send(b"spent %s %.3f %.3f\n" % (self.run_id, (time.monotonic() - self._started_at) * 1000, cpu_ms))

    def _read_output(self) -> bool:
        """Whether there may be more to read."""
        if self._output not in self._watched:
            return False
        try:
            data = os.read(self._output, _CHUNK)
        except BlockingIOError:
            return False
        if not data:
            self._watched.remove(self._output)
            self._owner.selector.unregister(self._output)
        elif self._room > 0:
            text = self._decoder.decode(data)[: self._room]
            self._room -= len(text)
            self.printed += text
        return len(data) == _CHUNK

    def _drain_output(self) -> None:
        while self._read_output() and self._room > 0:
            pass

    def _send_output(self) -> None:
        if self.printed:
            self._owner.send(b"log %s %s\n" % (self.run_id, json.dumps(self.printed).encode()))
            self.printed = ""
