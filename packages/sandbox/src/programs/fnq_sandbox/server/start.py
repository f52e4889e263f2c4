"""Reads the session's configuration, and splits into the router and the fork server."""

import json
import os
import resource
import socket
import sys

from . import linux

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..shapes import ServerConfig


def read_config() -> "ServerConfig":
    """The first line of stdin: a `ServerConfig`. The worker sends nothing more until the session is ready."""
    line = b""
    while not line.endswith(b"\n"):
        chunk = os.read(0, 65536)
        if not chunk:
            sys.exit("The worker sent no configuration.")
        line += chunk
    config: ServerConfig = json.loads(line)
    return config


def leave_root(config: "ServerConfig") -> None:
    user = config["user"]
    if config["writable"]:
        os.chown(config["writable"], user, user)
    linux.become(user)


def main() -> None:
    if sys.version_info < (3, 10):
        sys.exit(f"The sandbox needs Python 3.10 or later, not {sys.version.split()[0]}.")
    config = read_config()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65536), most_files))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for name in os.listdir("/proc/self/fd"):
        if int(name) > 2:
            os.closerange(int(name), int(name) + 1)
    if os.getuid() == 0:
        leave_root(config)
    os.chdir("/")

    router_end, forker_end = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    try:
        # No part of a session keeps the machine's network. The router needs this user namespace's capabilities to
        # listen inside its cells.
        linux.enter_user_namespace(linux.NEW_NETWORK)
        if os.fork() == 0:
            from .fork_server import serve

            router_end.close()
            serve(config, forker_end)
        else:
            from .router import Router

            forker_end.close()
            os.wait()
            Router(config, router_end).serve()
    except OSError as error:
        print(error, file=sys.stderr)
        os._exit(1)
    os._exit(0)
