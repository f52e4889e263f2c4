"""Installs one set of packages. No code of theirs is run, so none can read the registry's credentials."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile

from . import channel, failure

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..shapes import InstallPayload


def _pip(payload: "InstallPayload", work: str) -> tuple[list[str], str]:
    target = os.path.join(work, "site-packages")
    options = ["--only-binary=:all:", "--no-cache-dir", "--no-input", "--disable-pip-version-check", "--retries=1"]
    options += ["--quiet", "--target", target]
    return [sys.executable, "-m", "pip", "install", *options, "--", *payload["specs"]], target


def _npm(payload: "InstallPayload", work: str) -> tuple[list[str], str]:
    with open(os.path.join(work, ".npmrc"), "w") as settings:
        settings.write(payload["npmrc"])
    # A dependency from git would run its `prepare` script, whatever else npm is told.
    options = ["--ignore-scripts", "--git=false", "--no-audit", "--no-fund", "--no-update-notifier"]
    options += ["--no-package-lock", "--fetch-retries=1", "--fetch-retry-mintimeout=500"]
    options += ["--loglevel=error", "--logs-max=0"]
    return ["npm", "install", *options, "--prefix", work, "--", *payload["specs"]], os.path.join(work, "node_modules")


def _size(folder: str) -> int:
    paths = (os.path.join(parent, name) for parent, folders, files in os.walk(folder) for name in folders + files)
    return sum(max(os.lstat(path).st_size, 4096) for path in paths)


def _install(payload: "InstallPayload", work: str) -> int:
    """Returns the size of what was installed."""
    command, built = (_pip if payload["language"] == "python" else _npm)(payload, work)
    variables = os.environ | payload["environment"] | {"HOME": work, "TMPDIR": work}
    status = subprocess.run(command, cwd=work, env=variables, close_fds=True).returncode
    if status != 0:
        raise OSError(f"The installer exited with status {status}.")
    os.makedirs(built, exist_ok=True)
    # It lists the URL of each download.
    with contextlib.suppress(FileNotFoundError):
        os.remove(os.path.join(built, ".package-lock.json"))
    size = _size(built)
    if size > payload["mostMb"] << 20:
        raise OSError(f"The packages take more than {payload['mostMb']} MB (SANDBOX_PACKAGES_MB).")
    for name in os.listdir(built):
        shutil.move(os.path.join(built, name), os.path.join(payload["target"], name))
    return size


def main() -> None:
    payload: InstallPayload = json.loads(channel.receive_payload()[0])
    os.umask(0o022)
    try:
        with tempfile.TemporaryDirectory(dir=payload["scratch"]) as work:
            size = _install(payload, work)
    except OSError as error:
        channel.finish(error=failure.failure("runtime_error", str(error)))
    channel.finish(result=b"%d" % size)
