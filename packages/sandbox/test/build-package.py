"""Usage: build-package.py wheel|tarball FILES_AS_JSON  Writes the archive to stdout."""

import io
import json
import sys
import tarfile
import zipfile

files = json.loads(sys.argv[2])
archive = io.BytesIO()
if sys.argv[1] == "wheel":
    with zipfile.ZipFile(archive, "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
else:
    with tarfile.open(fileobj=archive, mode="w:gz") as tarball:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text.encode())
            tarball.addfile(entry, io.BytesIO(text.encode()))
sys.stdout.buffer.write(archive.getvalue())
