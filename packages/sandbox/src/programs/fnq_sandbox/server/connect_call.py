"""A `connect` system call that the seccomp filter has paused, and that waits for the router's answer.

No safety rests on what is read here. A run that changes the address after it was read reaches only its own loopback.
"""

import fcntl
import ipaddress
import os
import select
import struct

Address = ipaddress.IPv4Address | ipaddress.IPv6Address
Destination = tuple[Address, int]

_RECEIVE, _SEND = 0xC0502100, 0xC0182101
_NOTIFICATION = struct.Struct("QII16x6Q")
_CONTINUE = 1
_AF_INET, _AF_INET6 = 2, 10


class ConnectCall:
    def __init__(self, notifications: int) -> None:
        """Takes the next call. Raises OSError if there is none, as when its process has been killed."""
        ready = select.poll()
        ready.register(notifications, select.POLLIN)
        if not any(events & select.POLLIN for _, events in ready.poll(0)):
            raise BlockingIOError
        self._notifications = notifications
        notification = _NOTIFICATION.unpack(fcntl.ioctl(notifications, _RECEIVE, bytes(_NOTIFICATION.size)))
        self._id, thread, _, self._socket, self._address, self._address_bytes, *_ = notification
        self._process = f"/proc/{thread}"

    def network_id(self) -> int:
        """Tells which cell made the call."""
        return os.stat(f"{self._process}/ns/net").st_ino

    def socket_id(self) -> int:
        return os.stat(f"{self._process}/fd/{self._socket}").st_ino

    def is_blocking(self) -> bool:
        with open(f"{self._process}/fdinfo/{self._socket}", "rb") as info:
            return not int(info.read().split()[3], 8) & os.O_NONBLOCK

    def tcp_destination(self) -> Destination | None:
        if not os.getxattr(f"{self._process}/fd/{self._socket}", "system.sockprotoname").startswith(b"TCP"):
            return None
        with open(f"{self._process}/mem", "rb", buffering=0) as memory:
            raw = os.pread(memory.fileno(), min(self._address_bytes, 24), self._address).ljust(24, b"\0")
        (family,), (port,) = struct.unpack_from("H", raw), struct.unpack_from("!H", raw, 2)
        if family == _AF_INET6:
            address = ipaddress.IPv6Address(raw[8:24])
            return address.ipv4_mapped or address, port
        return (ipaddress.IPv4Address(raw[4:8]), port) if family == _AF_INET else None

    def resume(self) -> bool:
        """Lets the kernel carry the call out. False if it is no longer waiting."""
        return self._answer(0, _CONTINUE)

    def fail(self, error_number: int) -> None:
        self._answer(-error_number, 0)

    def _answer(self, error: int, flags: int) -> bool:
        try:
            fcntl.ioctl(self._notifications, _SEND, struct.pack("QqiI", self._id, 0, error, flags))
        except FileNotFoundError:
            return False
        return True
