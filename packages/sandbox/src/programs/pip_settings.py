"""Prints, as JSON, the indexes that pip is set to, and the host from which its default index serves files."""

import json

# pip has no public way to ask for its defaults.
from pip._internal.commands import create_command
from pip._internal.models.index import PyPI

options, _ = create_command("install").parse_args([])
indexes = [options.index_url, *options.extra_index_urls]
print(json.dumps({"indexes": indexes, "defaultHost": PyPI.netloc, "defaultFilesHost": PyPI.file_storage_domain}))
