"""Loads what runs need once, and then forks a cell whenever the router asks.

From the router: `make ID`, `end ID`, and `inspect ID`, which also ends the cell.
To the router: `made ID` with the cell's descriptors, `failed ID WHY`, `exited ID STATUS`, and first of all
`filtered 0` with the seccomp filter's descriptor.
"""

import gc
import os
import select
import signal
import socket
import sys
from collections.abc import Callable

from . import cell, linux, network, syscall_filter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..shapes import ServerConfig

_REAP_SECONDS = 0.05


def _load_guest(config: "ServerConfig") -> Callable[[], None]:
    if config["guest"] == "javascript":
        script = os.path.join(sys.path[0], "guest.mjs")
        # V8 lets garbage pile up in proportion to these, and it must collect before the router ends the run. The old
        # space still has room beyond the limit, so that it is the router, and not an abort, that ends a run.
        memory_mb = min(config["limits"]["memoryMb"], config["sessionMb"] or sys.maxsize)
        heap = [f"--max-old-space-size={memory_mb * 2}", f"--max-semi-space-size={min(memory_mb // 32 + 1, 32)}"]
        return lambda: os.execvp("node", ["node", *heap, script])
    if config["guest"] == "installer":
        from ..guest import installer

        return installer.main
    from ..guest import function

    return function.prepare(config)


def _hide_services() -> None:
    """A read-only mount does not stop `connect`, and /run has the sockets of systemd, D-Bus and sometimes sshd."""
    if not os.path.isdir("/run"):
        return
    # Some systems reach their programs through these.
    links = {entry.path: os.readlink(entry) for entry in os.scandir("/run") if entry.is_symlink()}
    linux.mount(b"tmpfs", b"/run", b"tmpfs", linux.NO_SUID | linux.NO_DEVICES, b"mode=0755")
    for path, target in links.items():
        os.symlink(target, path)


def _seal(writable: str | None) -> None:
    _hide_services()
    if writable:
        linux.mount(writable.encode(), writable.encode(), None, linux.BIND, None)
    linux.set_read_only("/", True)
    if writable:
        linux.set_read_only(writable, False)


class ForkServer:
    def __init__(self, config: "ServerConfig", control: socket.socket) -> None:
        self._config = config
        self._control = control
        self._own_pids = os.open("/proc/self/ns/pid", os.O_RDONLY)
        self._kept = cell.folders_in_tmp()
        self._name_server = network.name_server()
        self._guest = _load_guest(config)
        self._cells: dict[int, tuple[linux.IdleProcess, int]] = {}
        self._dying: dict[int, linux.IdleProcess | None] = {}

    def serve(self) -> None:
        # A collection would write to every object, and so copy every page.
        gc.freeze()
        signal.pthread_sigmask(signal.SIG_SETMASK, signal.valid_signals())
        while True:
            self._reap()
            if self._dying and not select.select([self._control], [], [], _REAP_SECONDS)[0]:
                continue
            order = self._control.recv(64)
            if not order:
                return
            verb, number = order.split()
            if verb == b"make":
                self._make(int(number))
            else:
                self._end(int(number), inspect=verb == b"inspect")

    def _make(self, cell_id: int) -> None:
        """The init holds a PID namespace open. Killing it kills all that the run started."""
        init = None
        try:
            linux.unshare(linux.NEW_PIDS)
            init = linux.IdleProcess()
            guest = os.fork()
            if guest == 0:
                self._become_guest(cell_id)
            self._cells[cell_id] = (init, guest)
        except OSError as error:
            if init:
                self._kill(init)
            self._report_failure(cell_id, error)
        linux.setns(self._own_pids, linux.NEW_PIDS)

    def _become_guest(self, cell_id: int) -> None:
        try:
            try:
                cell.confine(self._config, self._control, cell_id, self._kept, self._name_server)
            except OSError as error:
                self._report_failure(cell_id, error)
            else:
                self._guest()
        except BaseException as error:
            os.write(2, f"{type(error).__name__}: {error}\n".encode())
        finally:
            os._exit(1)

    def _report_failure(self, cell_id: int, error: OSError) -> None:
        self._control.send(f"failed {cell_id} {error}".encode())

    def _end(self, cell_id: int, inspect: bool) -> None:
        if cell_id not in self._cells:
            return
        init, guest = self._cells.pop(cell_id)
        self._kill(init)
        if inspect:
            self._control.send(b"exited %d %d" % (cell_id, os.waitstatus_to_exitcode(os.waitpid(guest, 0)[1])))
        else:
            self._dying[guest] = None

    def _kill(self, init: linux.IdleProcess) -> None:
        os.kill(init.pid, signal.SIGKILL)
        self._dying[init.pid] = init

    def _reap(self) -> None:
        for pid in list(self._dying):
            if os.waitpid(pid, os.WNOHANG)[0]:
                del self._dying[pid]


def serve(config: "ServerConfig", control: socket.socket) -> None:
    """Serves as the first process of a PID namespace, so that no cell can outlive it."""
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(nothing, 1)
    os.close(nothing)
    linux.unshare(linux.NEW_PIDS | linux.NEW_MOUNTS)
    if os.fork() != 0:
        return
    if config["seal"]:
        _seal(config["writable"])
    for notifications in syscall_filter.install():
        socket.send_fds(control, [b"filtered 0"], [notifications])
        os.close(notifications)
    variables = cell.environment(config)
    os.environ.clear()
    os.environ.update(variables)
    ForkServer(config, control).serve()
