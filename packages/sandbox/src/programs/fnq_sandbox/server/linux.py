"""The system calls that Python's own library lacks."""

import ctypes
import os
import struct
from collections.abc import Callable

NEW_MOUNTS = 0x00020000
NEW_USERS = 0x10000000
NEW_PIDS = 0x20000000
NEW_NETWORK = 0x40000000

NO_SUID = 2
NO_DEVICES = 4
NO_EXEC = 8
BIND = 0x1000
RECURSIVE = 0x4000

_CLONE_VM = 0x100
_SIGCHLD = 17
_SIG_SETMASK = 2
_PR_SET_DUMPABLE = 4
_PR_SET_NO_NEW_PRIVS = 38
_SYS_PIDFD_SEND_SIGNAL = 424
_SYS_MOUNT_SETATTR = 442
_AT_RECURSIVE = 0x8000
_SECCOMP_SET_MODE_FILTER = 1
_SECCOMP_NEW_LISTENER = 8

_libc = ctypes.CDLL(None, use_errno=True)
_long, _pointer, _text = ctypes.c_long, ctypes.c_void_p, ctypes.c_char_p


def _function(name: str, *argument_types: type) -> Callable[..., int]:
    function = _libc[name]
    function.argtypes = argument_types

    def call(*arguments: object) -> int:
        result: int = function(*arguments)
        if result == -1:
            number = ctypes.get_errno()
            raise OSError(number, f"{name} failed: {os.strerror(number)}")
        return result

    return call


unshare = _function("unshare", _long)
setns = _function("setns", _long, _long)
mount = _function("mount", _text, _text, _text, _long, _text)
_prctl = _function("prctl", _long, _long, _pointer, _long, _long)
_capset = _function("capset", _pointer, _text)
_clone = _function("clone", _pointer, _pointer, _long, _pointer)
_mount_setattr = _function("syscall", _long, _long, _text, _long, _text, _long)
_seccomp = _function("syscall", _long, _long, _long, _text)
_pidfd_send_signal = _function("syscall", _long, _long, _long, _pointer, _long)
_sigprocmask = _function("sigprocmask", _long, _text, _pointer)
_pause = ctypes.cast(_libc.pause, _pointer)
_CAPABILITY_HEADER = (ctypes.c_uint32 * 2)(0x20080522, 0)


def write(path: str, data: bytes) -> None:
    file = os.open(path, os.O_WRONLY)
    try:
        os.write(file, data)
    finally:
        os.close(file)


def become(user: int) -> None:
    os.setgroups([])
    os.setgid(user)
    os.setuid(user)
    # Changing user hands /proc/self to root, and the ID maps are written there.
    _prctl(_PR_SET_DUMPABLE, 1, None, 0, 0)


def enter_user_namespace(others: int = 0) -> None:
    """Keeps the IDs, and gains every capability over the new namespaces only."""
    user, group = os.getuid(), os.getgid()
    unshare(NEW_USERS | others)
    write("/proc/self/setgroups", b"deny")
    write("/proc/self/uid_map", b"%d %d 1" % (user, user))
    write("/proc/self/gid_map", b"%d %d 1" % (group, group))


def drop_capabilities() -> None:
    _capset(_CAPABILITY_HEADER, bytes(24))


def unblock_signals() -> None:
    """Python's own call takes a twentieth of a small run, to list the signals that were blocked."""
    _sigprocmask(_SIG_SETMASK, bytes(128), None)


def set_read_only(path: str, read_only: bool) -> None:
    """For the mount at `path` and all below it. Needs Linux 5.12."""
    attributes = struct.pack("4Q", read_only, not read_only, 0, 0)
    _mount_setattr(_SYS_MOUNT_SETATTR, -1, path.encode(), _AT_RECURSIVE, attributes, len(attributes))


def send_signal(process_folder: int, number: int) -> None:
    """To the process whose folder in /proc is open. Not every build of Python has this call."""
    _pidfd_send_signal(_SYS_PIDFD_SEND_SIGNAL, process_folder, number, None, 0)


def install_filter(seccomp_number: int, instructions: list[bytes], notifies: bool) -> int:
    """Applies a seccomp filter for good. Set-user-ID programs, such as sudo, lose their power too.

    If it `notifies`, returns the descriptor from which the calls that it pauses are read.
    """
    code = ctypes.create_string_buffer(b"".join(instructions))
    _prctl(_PR_SET_NO_NEW_PRIVS, 1, None, 0, 0)
    program = struct.pack("HP", len(instructions), ctypes.addressof(code))
    return _seccomp(seccomp_number, _SECCOMP_SET_MODE_FILTER, _SECCOMP_NEW_LISTENER * notifies, program)


class IdleProcess:
    """A child that only waits to be killed. It shares our memory, and so costs a small part of a fork.

    Signals must be blocked, or a handler would run in it. Keep this object until the child has been reaped.
    """

    def __init__(self) -> None:
        self._stack = (ctypes.c_char * 4096)()
        top = (ctypes.addressof(self._stack) + len(self._stack)) & ~15
        self.pid = _clone(_pause, top, _CLONE_VM | _SIGCHLD, None)
