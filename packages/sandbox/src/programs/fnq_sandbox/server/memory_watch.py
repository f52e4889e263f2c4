"""Looks after a session's memory as a whole, where each `CellLink` looks after one run's.

On a machine of its own, the session must end a run before the kernel has to choose one. On the worker's machine it
is the worker that chooses, as only it knows all the tenants. But a run can take a gigabyte in a second, and a busy
worker can be that late in reading. So each time the runs have grown by a step, the router asks the worker to say that
it has caught up. If they grow by another before it has, they are paused until it does.
"""

import signal
import time
from collections.abc import Callable, Collection

from . import usage
from .cell_link import CellLink

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..shapes import ServerConfig

_STEP_BYTES = 24 << 20


class MemoryWatch:
    def __init__(self, config: "ServerConfig", send: Callable[[bytes], None]) -> None:
        self._config = config
        self._send = send
        self._idle_bytes = self._reported_mb = self._growth = 0
        self._is_worker_behind = False
        self._paused: set[CellLink] = set()
        self._kernel_kills = usage.out_of_memory_kills()

    def measure_idle(self, spare: CellLink) -> None:
        """Spare cells are alike, so only the first is measured."""
        spare_bytes = spare.usage.memory(time.monotonic(), 0)
        self._idle_bytes = spare.usage.fork_server_memory() + self._config["spares"] * spare_bytes
        self._report_server()

    def check(self, running: Collection[CellLink]) -> None:
        """Called when each of the runs has just been measured."""
        used = self._report_server() + sum(link.memory_bytes for link in running)
        session_mb = self._config["sessionMb"]
        if session_mb is None:
            self._keep_pace([link for link in running if link.growth > 0])
        elif running and used > session_mb << 20:
            max(running, key=lambda link: link.memory_bytes).close(b"machine_memory")

    def worker_caught_up(self) -> None:
        self._is_worker_behind = False
        for link in self._paused:
            if link.state != "closed":
                link.usage.signal_all(signal.SIGCONT)
        self._paused.clear()

    def was_killed_by_kernel(self, exit_status: int) -> bool:
        if exit_status != -signal.SIGKILL or usage.out_of_memory_kills() <= self._kernel_kills:
            return False
        self._kernel_kills += 1
        return True

    def _keep_pace(self, growing: list[CellLink]) -> None:
        self._growth += sum(link.growth for link in growing)
        if self._growth < _STEP_BYTES:
            return
        if self._is_worker_behind:
            self._paused.update(growing)
            for link in growing:
                link.usage.signal_all(signal.SIGSTOP)
        else:
            self._growth, self._is_worker_behind = 0, True
            self._send(b"ping 0\n")

    def _report_server(self) -> int:
        """Tells the worker what the session takes besides its runs."""
        used = usage.own_memory() + self._idle_bytes
        if (used >> 20) + 1 != self._reported_mb:
            self._reported_mb = (used >> 20) + 1
            self._send(b"memory 0 %d\n" % self._reported_mb)
        return used
