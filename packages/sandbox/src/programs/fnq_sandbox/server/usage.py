"""Measures a cell from outside, through its own /proc. There are no cgroups, as they would need a privilege."""

import contextlib
import os
import re
import time

from . import linux

# The cell's first process is its idle init, whose memory is the fork server's.
_INIT, _GUEST = "1", "2"
_TICK_MS = 1000 / os.sysconf("SC_CLK_TCK")
# Pages of files are left out, as the kernel can drop them.
_RESIDENT = re.compile(rb"\n(?:RssAnon|RssShmem|VmPTE):\s*(\d+)")
_SHARES = re.compile(rb"\nPss_(?:Anon|Shmem):\s*(\d+)")
_PAGE_TABLES = re.compile(rb"\nVmPTE:\s*(\d+)")
_BYTES_PER_FILE = 1024
_NEGLIGIBLE_BYTES = 16 << 20
_RECOUNT_SECONDS = 0.1


def _read(path: str, folder: int | None = None) -> bytes:
    """Empty for a process that is gone."""
    try:
        file = os.open(path, os.O_RDONLY, dir_fd=folder)
        try:
            return os.read(file, 16384)
        finally:
            os.close(file)
    except OSError:
        return b""


def _sum_bytes(fields: re.Pattern[bytes], text: bytes) -> int:
    return sum(map(int, fields.findall(text))) * 1024


def own_memory() -> int:
    return _sum_bytes(_RESIDENT, _read("/proc/self/status"))


def out_of_memory_kills() -> int:
    """How many processes the kernel has killed for want of memory, on the whole machine."""
    return sum(map(int, re.findall(rb"\noom_kill (\d+)", _read("/proc/vmstat"))))


class Usage:
    def __init__(self, proc: int, scratch_file: int, guest_pid: int) -> None:
        """`guest_pid` is as the router sees it."""
        self._proc = proc
        self._scratch_file = scratch_file
        # What clock_getcpuclockid gives: all the threads of that process, to the nanosecond.
        self._guest_clock = ~guest_pid << 3 | 2
        self._cpu_ms = self._guest_ms = self._visible_ms = self._vanished_ms = 0.0
        self._shared_bytes = 0
        self._counted: tuple[list[str], float, float] = ([], 0.0, 0.0)

    def cpu_ms(self) -> float:
        """Of every process that the cell has had."""
        pids = self._pids()
        with contextlib.suppress(OSError):
            self._guest_ms = time.clock_gettime(self._guest_clock) * 1000
        # Four fields: a process's own user and system time, then those of the children that it has waited for.
        ticks = sum(sum(map(int, self._stat(pid)[13 if pid == _GUEST else 11 : 15])) for pid in pids)
        visible_ms = self._guest_ms + ticks * _TICK_MS
        # A child that nobody waits for takes its time with it. Only a reading during which none left can show that.
        if len(pids) == 1 or pids == self._pids():
            self._vanished_ms += max(self._visible_ms - visible_ms, 0)
            self._visible_ms = visible_ms
        self._cpu_ms = max(self._cpu_ms, visible_ms + self._vanished_ms)
        return self._cpu_ms

    def guest_has_exited(self) -> bool:
        stat = self._stat(_GUEST)
        return stat[:1] == [b"Z"] and stat[17] == b"1"

    def memory(self, now: float, limit_bytes: int) -> int:
        """The bytes that the cell's processes hold, with a page that several share counted once.

        Finding what is shared means walking page tables, which is slow. So the last answer is used again unless
        the processes have changed, the limit is at stake, or the run may have been writing to shared pages.
        """
        pids = self._pids()
        statuses = dict(map(self._status, pids))
        resident = sum(_sum_bytes(_RESIDENT, status) for status in statuses.values())
        if resident <= min(limit_bytes, _NEGLIGIBLE_BYTES):
            return resident
        counted_pids, counted_at, counted_cpu_ms = self._counted
        may_have_written = self._cpu_ms > counted_cpu_ms and now >= counted_at + _RECOUNT_SECONDS
        if (
            pids != counted_pids
            or resident - self._shared_bytes > limit_bytes
            or (may_have_written and self._shared_bytes > _NEGLIGIBLE_BYTES)
        ):
            self._shared_bytes = max(resident - sum(self._share(*each) for each in statuses.items()), 0)
            self._counted = (pids, now, self._cpu_ms)
        return max(resident - self._shared_bytes, 0)

    def fork_server_memory(self) -> int:
        return _sum_bytes(_RESIDENT, self._status(_INIT)[1])

    def scratch_bytes(self) -> int:
        disk = os.fstatvfs(self._scratch_file)
        return (disk.f_blocks - disk.f_bfree) * disk.f_frsize + (disk.f_files - disk.f_ffree) * _BYTES_PER_FILE

    def signal_all(self, number: int) -> None:
        for pid in self._pids():
            with contextlib.suppress(OSError):
                process = os.open(pid, os.O_RDONLY, dir_fd=self._proc)
                try:
                    linux.send_signal(process, number)
                finally:
                    os.close(process)

    def _pids(self) -> list[str]:
        return [name for name in os.listdir(self._proc) if name.isdigit() and name != _INIT]

    def _stat(self, pid: str) -> list[bytes]:
        return _read(f"{pid}/stat", self._proc).rpartition(b")")[2].split()

    def _status(self, pid: str) -> tuple[str, bytes]:
        """A thread of the process that shows its memory, and its status. A main thread that has exited shows none."""
        status = _read(f"{pid}/status", self._proc)
        if _RESIDENT.search(status):
            return pid, status
        with contextlib.suppress(OSError):
            for thread in os.listdir(f"/proc/self/fd/{self._proc}/{pid}/task"):
                status = _read(f"{pid}/task/{thread}/status", self._proc)
                if _RESIDENT.search(status):
                    return f"{pid}/task/{thread}", status
        return pid, b""

    def _share(self, thread: str, status: bytes) -> int:
        rollup = _read(f"{thread}/smaps_rollup", self._proc)
        if rollup:
            return _sum_bytes(_SHARES, rollup) + _sum_bytes(_PAGE_TABLES, status)
        # It has either ended since, or made itself unreadable.
        return _sum_bytes(_RESIDENT, _read(f"{thread}/status", self._proc))
