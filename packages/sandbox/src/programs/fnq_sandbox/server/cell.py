"""Turns a fresh fork into the confined process of one run."""

import os
import resource
import socket

from . import linux, network

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..shapes import ServerConfig

HOME = "/tmp/function-home"
CHANNEL = 3
# `connection-errors.ts` reads it.
_CONNECTION_FAILURES = "/tmp/.connection-failures"
_MIB = 1024 * 1024
_OPEN_FILES = 1024


def environment(config: "ServerConfig") -> dict[str, str]:
    """All that a run finds in its environment."""
    variables = {"HOME": HOME, "LANG": "C.UTF-8", "TZ": "UTC", "PYTHONUNBUFFERED": "1", "NODE_NO_WARNINGS": "1"}
    # A pool of threads does not survive a fork, and its stacks would count against the run.
    variables |= {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    proxy = f"http://127.0.0.1:{network.PROXY_PORT}"
    variables |= dict.fromkeys(("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"), proxy)
    return variables | {"PATH": os.environ.get("PATH", os.defpath)} | config["environment"]


def folders_in_tmp() -> list[str]:
    """They are read-only, and a run must still see them: Python or Node may be installed there."""
    return [entry.path for entry in os.scandir("/tmp") if entry.is_dir(follow_symlinks=False)]


def _mount_scratch(disk_mb: int, kept: list[str]) -> None:
    covered = {path: os.open(path, os.O_PATH) for path in kept}
    closed = linux.NO_SUID | linux.NO_DEVICES
    linux.mount(b"proc", b"/proc", b"proc", closed | linux.NO_EXEC, None)
    linux.mount(b"devpts", b"/dev/pts", b"devpts", linux.NO_SUID | linux.NO_EXEC, b"ptmxmode=0666")
    # Empty files take memory too.
    linux.mount(b"tmpfs", b"/tmp", b"tmpfs", closed, b"size=%dm,nr_inodes=%d" % (disk_mb, disk_mb * 256))
    for path, folder in covered.items():
        os.mkdir(path)
        linux.mount(b"/proc/self/fd/%d" % folder, os.fsencode(path), None, linux.BIND | linux.RECURSIVE, None)
    os.mkdir(HOME)
    os.mkdir("/tmp/.shm")
    linux.mount(b"/tmp/.shm", b"/dev/shm", None, linux.BIND, None)
    os.chdir(HOME)


def _limit(kind: int, most: int) -> None:
    _, inherited = resource.getrlimit(kind)
    if inherited != resource.RLIM_INFINITY:
        most = min(most, inherited)
    resource.setrlimit(kind, (most, most))


def confine(config: "ServerConfig", control: socket.socket, cell_id: int, kept: list[str], name_server: str) -> None:
    """Hands the router its ends of the cell. Afterwards only stdio and `CHANNEL` are open."""
    limits = config["limits"]
    # Runs yield to the router and the worker, which must get the CPU in time to end them. A process group keeps the
    # run's signals to itself. A session would too, but some kernels give each an equal share of the CPU.
    os.setpgid(0, 0)
    os.nice(5)
    linux.unshare(linux.NEW_MOUNTS | linux.NEW_NETWORK)
    _mount_scratch(limits["diskMb"], kept)
    for_relay = network.set_up(name_server)
    linux.write("/proc/self/oom_score_adj", b"1000")

    # Processes are counted by user namespace. A further one would let the run mount folders with no cap.
    linux.enter_user_namespace()
    linux.write("/proc/sys/user/max_user_namespaces", b"0")
    linux.drop_capabilities()
    _limit(resource.RLIMIT_NPROC, limits["processes"])
    # This counts what is only reserved, of which Node has much. It stops a huge request; the router stops the rest.
    _limit(resource.RLIMIT_DATA, (2 * limits["memoryMb"] + 1024) * _MIB)

    theirs, ours = socket.socketpair()
    output, printed = os.pipe()
    processes = os.open("/proc", os.O_RDONLY | os.O_DIRECTORY)
    failures = os.open(_CONNECTION_FAILURES, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o400)
    socket.send_fds(control, [b"made %d" % cell_id], [theirs.detach(), output, processes, failures, *for_relay])
    control.detach()
    os.dup2(printed, 1)
    os.dup2(printed, 2)
    os.dup2(ours.detach(), CHANNEL)
    os.closerange(CHANNEL + 1, _OPEN_FILES)
    _limit(resource.RLIMIT_NOFILE, _OPEN_FILES)
    linux.unblock_signals()
