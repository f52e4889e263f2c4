"""Carries a cell's connections from its own loopback to the worker's proxy, which is its only way out."""

import contextlib
import socket
import threading

_MOST_CONNECTIONS = 128


def _copy(source: socket.socket, target: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            target.sendall(data)
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_WR)


class Relay:
    def __init__(self, listener: int, proxy_path: str) -> None:
        self.listener = socket.socket(socket.AF_INET, socket.SOCK_STREAM, 0, listener)
        self.listener.setblocking(False)
        self._proxy_path = proxy_path
        self._open: set[tuple[socket.socket, socket.socket]] = set()

    def accept(self) -> None:
        with contextlib.suppress(OSError):
            client, _ = self.listener.accept()
            if len(self._open) >= _MOST_CONNECTIONS:
                return client.close()
            pair = (client, socket.socket(socket.AF_UNIX))
            self._open.add(pair)
            threading.Thread(target=self._carry, args=pair, daemon=True).start()

    def close(self) -> None:
        self.listener.close()
        for pair in list(self._open):
            for end in pair:
                with contextlib.suppress(OSError):
                    end.shutdown(socket.SHUT_RDWR)

    def _carry(self, client: socket.socket, proxy: socket.socket) -> None:
        with client, proxy, contextlib.suppress(OSError):
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            proxy.connect(self._proxy_path)
            answers = threading.Thread(target=_copy, args=(proxy, client), daemon=True)
            answers.start()
            _copy(client, proxy)
            answers.join()
        self._open.discard((client, proxy))
