"""Sets up a cell's network: a loopback device and nothing else, on which the router stands in for the outside."""

import contextlib
import fcntl
import os
import socket
import struct

PROXY_PORT = 3128

_SIOCSIFFLAGS = 0x8914
_RTM_NEWROUTE = 24
_REQUEST_TO_CREATE = 0x401
_LOCAL_TABLE, _BOOT_PROTOCOL, _HOST_SCOPE, _LOCAL_ROUTE = 255, 3, 254, 2
_OUTPUT_DEVICE, _LOOPBACK_INDEX = 4, 1


def name_server() -> str:
    """The address to which this system's programs send DNS queries."""
    with contextlib.suppress(OSError), open("/etc/resolv.conf") as settings:
        for line in settings:
            words = line.split()
            if len(words) > 1 and words[0] == "nameserver" and ":" not in words[1]:
                return words[1]
    return "127.0.0.1"


def make_every_address_local() -> None:
    """As `ip route add local default dev lo` does, so that the router can listen at whatever address a run dials.

    It costs a tenth of a small run, so it is left until it is needed. Doing it twice is harmless.
    """
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as kernel:
        for family in (socket.AF_INET, socket.AF_INET6):
            route = struct.pack("8BI", family, 0, 0, 0, _LOCAL_TABLE, _BOOT_PROTOCOL, _HOST_SCOPE, _LOCAL_ROUTE, 0)
            route += struct.pack("HHI", 8, _OUTPUT_DEVICE, _LOOPBACK_INDEX)
            kernel.send(struct.pack("IHHII", 16 + len(route), _RTM_NEWROUTE, _REQUEST_TO_CREATE, 0, 0) + route)


def set_up(name_server: str) -> list[int]:
    """Returns the descriptors that a `Relay` needs: the namespace, the HTTP proxy's port, and the name server's."""
    proxy = socket.socket()
    fcntl.ioctl(proxy, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", 1))
    if not name_server.startswith("127."):
        make_every_address_local()
    proxy.bind(("127.0.0.1", PROXY_PORT))
    proxy.listen(128)
    queries = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    queries.bind((name_server, 53))
    return [os.open("/proc/self/ns/net", os.O_RDONLY), proxy.detach(), queries.detach()]
