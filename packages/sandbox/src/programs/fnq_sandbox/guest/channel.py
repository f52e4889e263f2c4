"""A guest's own line to the router. Printing cannot reach it."""

import os

_CHANNEL = 3
_read, _write, _exit = os.read, os.write, os._exit


def receive_payload() -> list[bytes]:
    """Says that the guest is ready, and waits for its payload: a JSON header, then each layer of the inputs."""
    os.set_inheritable(_CHANNEL, False)
    _write(_CHANNEL, b"\n")
    chunks = []
    while chunk := _read(_CHANNEL, 1 << 16):
        chunks.append(chunk)
    return b"".join(chunks).split(b"\0")


def _send(data: bytes) -> None:
    unsent = memoryview(data)
    while unsent:
        unsent = unsent[_write(_CHANNEL, unsent) :]


def give_bytecode(text: bytes) -> None:
    _send(b"bytecode %s\n" % text)


def finish(error: bytes = b"", result: bytes = b"", warning: bytes = b"") -> None:
    """Gives the verdict, each part of which is JSON, and ends the process."""
    _send(b"done%s\n%s\n%s\n" % (warning and b" " + warning, error, result))
    _exit(0)
