"""The system calls that runs may not make, and `connect`, which waits for the router (see `relay.py`)."""

import errno
import os
import socket
import struct

from . import linux

# The machine, its audit number, and its place in the pairs below.
_MACHINES = {"x86_64": (0xC000003E, 0), "aarch64": (0xC00000B7, 1)}
_SOCKET, _CONNECT, _SECCOMP = (41, 198), (42, 203), (317, 277)
_REFUSED = {
    # These hold memory that no limit counts, or objects that would outlive the run.
    "memfd_create": (319, 279),
    "memfd_secret": (447, 447),
    "shmget": (29, 194),
    "semget": (64, 190),
    "msgget": (68, 186),
    "mq_open": (240, 180),
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    # These open much of the kernel, or the machine's log, and no function needs them.
    "bpf": (321, 280),
    "io_uring_setup": (425, 425),
    "perf_event_open": (298, 241),
    "userfaultfd": (323, 282),
    "syslog": (103, 116),
}
# Some other families, such as vsock, ignore network namespaces.
_FAMILIES = (socket.AF_UNIX, socket.AF_INET, socket.AF_INET6, socket.AF_NETLINK)

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT = 0, 4, 16
_ALLOW, _NOTIFY, _FAIL = 0x7FFF0000, 0x7FC00000, 0x00050000
_X32_CALLS = 0x40000000


def _step(operation: int, operand: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", operation, skip_if_true, skip_if_false, operand)


def install() -> list[int]:
    """Returns the descriptor from which paused calls are read, if there is one."""
    try:
        return [_install(pauses_connect=True)]
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
    # A process can have only one supervisor, and some container managers already are one. The proxy still works.
    _install(pauses_connect=False)
    return []


def _install(pauses_connect: bool) -> int:
    machine = os.uname().machine
    if machine not in _MACHINES:
        raise OSError(f"The sandbox runs on x86_64 and aarch64, not on {machine}.")
    architecture, column = _MACHINES[machine]
    # Libraries take "not implemented" as their cue to do without.
    refuse, allow = _step(_RETURN, _FAIL | errno.ENOSYS), _step(_RETURN, _ALLOW)

    steps = [_step(_LOAD, _ARCHITECTURE), _step(_IF_EQUAL, architecture, skip_if_true=1), refuse]
    steps += [_step(_LOAD, _NUMBER), _step(_IF_AT_LEAST, _X32_CALLS, skip_if_false=1), refuse]
    for numbers in _REFUSED.values():
        steps += [_step(_IF_EQUAL, numbers[column], skip_if_false=1), refuse]
    if pauses_connect:
        steps += [_step(_IF_EQUAL, _CONNECT[column], skip_if_false=1), _step(_RETURN, _NOTIFY)]
    steps += [_step(_IF_EQUAL, _SOCKET[column], skip_if_true=1), allow, _step(_LOAD, _FIRST_ARGUMENT)]
    for family in _FAMILIES:
        steps += [_step(_IF_EQUAL, family, skip_if_false=1), allow]
    steps.append(_step(_RETURN, _FAIL | errno.EAFNOSUPPORT))
    return linux.install_filter(_SECCOMP[column], steps, notifies=pauses_connect)
