"""A cell's name server. It looks nothing up, so no data can leave in a query.

The allowlist is written in names, but `connect` is given an address. So each name gets a placeholder address of its
own, which is turned back into the name when the run dials it. The worker resolves that name, if it is allowed.
"""

import re
import socket
import struct

# 198.18.0.0/15 is set aside for benchmarks, and leads nowhere on the internet.
_FIRST_PLACEHOLDER = 0xC6120001
_MOST_NAMES = 4096
_HOST_NAME = re.compile(rb"[a-z0-9_.-]{1,253}")
_HEADER_BYTES = 12
_A, _AAAA = 1, 28
_ANSWERED, _SERVER_FAILURE, _NO_SUCH_NAME, _NOT_IMPLEMENTED = 0x8180, 0x8182, 0x8183, 0x8184


class PlaceholderDns:
    def __init__(self) -> None:
        self._addresses = {b"localhost": socket.inet_aton("127.0.0.1")}
        self._names: dict[str, str] = {}

    def host_at(self, address: str) -> str:
        """The name for which `address` stands, or else the address itself."""
        return self._names.get(address, address)

    def answer(self, query: bytes) -> bytes | None:
        """None for what is not a query."""
        labels, at = [], _HEADER_BYTES
        while at < len(query) and query[at]:
            labels.append(query[at + 1 : at + 1 + query[at]])
            at += 1 + query[at]
        if at + 5 > len(query):
            return None
        flags, record = self._look_up(b".".join(labels).lower(), int.from_bytes(query[at + 1 : at + 3], "big"))
        return query[:2] + struct.pack("!5H", flags, 1, bool(record), 0, 0) + query[_HEADER_BYTES : at + 5] + record

    def _look_up(self, name: bytes, kind: int) -> tuple[int, bytes]:
        if not _HOST_NAME.fullmatch(name):
            return _NO_SUCH_NAME, b""
        if kind != _A:
            return _ANSWERED if kind == _AAAA else _NOT_IMPLEMENTED, b""
        if name not in self._addresses:
            if len(self._names) == _MOST_NAMES:
                return _SERVER_FAILURE, b""
            self._addresses[name] = struct.pack("!I", _FIRST_PLACEHOLDER + len(self._names))
            self._names[socket.inet_ntoa(self._addresses[name])] = name.decode()
        # The record's name is a pointer to the question's.
        return _ANSWERED, struct.pack("!HHHIH", 0xC000 | _HEADER_BYTES, _A, 1, 3600, 4) + self._addresses[name]
