"""Measures a cell from outside, through its own /proc."""

import os

_GUEST = "2"
_PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")
_TICK_MS = 1000 / os.sysconf("SC_CLK_TCK")


class Usage:
    def __init__(self, proc: int) -> None:
        self._proc = proc

    def close(self) -> None:
        os.close(self._proc)

    def cpu_ms(self) -> float:
        """Of the guest, and of the children that it has waited for."""
        ticks = sum(map(int, self._status()[11:15]))
        # Finer than ticks, but for the main thread only.
        exact = self._read(_GUEST, "schedstat").split()[:1]
        return max(ticks * _TICK_MS, sum(map(int, exact)) / 1e6)

    def guest_has_exited(self) -> bool:
        status = self._status()
        return status[:1] == [b"Z"] and status[17] == b"1"

    def exceeds(self, limit_bytes: int) -> bool:
        # The init's memory is the fork server's.
        pids = [name for name in os.listdir(self._proc) if name.isdigit() and name != "1"]
        resident = dict(self._resident(pid) for pid in pids)
        if sum(resident.values()) <= limit_bytes:
            return False
        # Forks share pages. Counting each once is slow, so it is left until it can matter.
        return sum(self._share(task, size) for task, size in resident.items()) > limit_bytes

    def _resident(self, pid: str) -> tuple[str, int]:
        """A task of the process, and its resident bytes. A main thread that has exited shows none."""
        pages = self._pages(pid)
        if pages:
            return pid, pages * _PAGE_BYTES
        for thread in self._threads(pid):
            if pages := self._pages(thread):
                return thread, pages * _PAGE_BYTES
        return pid, 0

    def _pages(self, task: str) -> int:
        return sum(map(int, self._read(task, "statm").split()[1:2]))

    def _threads(self, pid: str) -> list[str]:
        try:
            return [f"{pid}/task/{name}" for name in os.listdir(f"/proc/self/fd/{self._proc}/{pid}/task")]
        except OSError:
            return []

    def _share(self, task: str, resident: int) -> int:
        _, found, rest = self._read(task, "smaps_rollup").partition(b"\nPss:")
        return int(rest.split()[0]) * 1024 if found else resident

    def _status(self) -> list[bytes]:
        return self._read(_GUEST, "stat").rpartition(b")")[2].split()

    def _read(self, task: str, name: str) -> bytes:
        """Empty for a process that is gone."""
        try:
            file = os.open(f"{task}/{name}", os.O_RDONLY, dir_fd=self._proc)
            try:
                return os.read(file, 4096)
            finally:
                os.close(file)
        except OSError:
            return b""
