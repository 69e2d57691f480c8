"""URIs, in whichever spelling an editor uses, to the paths that identify files."""

import os
import re
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit


def spelled_path(uri: str) -> Path:
    """A buffer with no file, such as `untitled:Untitled-1`, gets a relative path, which no real file has here."""
    parts = urlsplit(uri)
    if parts.scheme != "file" or not parts.path:
        return Path(uri if ":" in uri else f"unknown:{uri}")
    path = os.fsdecode(unquote_to_bytes(parts.path)).replace("\0", "")
    if parts.netloc not in ("", "localhost"):
        return Path(f"//{parts.netloc}{path}")
    return Path(re.sub(r"^/(?=[A-Za-z]:)", "", path) if os.name == "nt" else path)


def path_of(uri: str) -> Path:
    path = spelled_path(uri)
    return Path(os.path.realpath(path)) if path.is_absolute() else path
