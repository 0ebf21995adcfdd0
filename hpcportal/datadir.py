"""The data directory, which holds the SQLite database and the secret key."""

import os
import secrets
from pathlib import Path

from filelock import FileLock
from platformdirs import user_data_path

_NETWORK_FILESYSTEMS = (
    "nfs",
    "lustre",
    "gpfs",
    "beegfs",
    "cifs",
    "smb",
    "ceph",
    "panfs",
    "wekafs",
    "fuse",
    "afs",
)


def location() -> Path:
    return (
        Path(os.environ.get("HPCPORTAL_DATA_DIR") or user_data_path("hpcportal"))
        .expanduser()
        .absolute()
    )


def private_file(directory: Path, name: str) -> Path:
    """Return a file that only its owner can read, making it and the directory if they are new."""
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not (path := directory / name).exists():
        path.touch(mode=0o600)
    return path


def secret_key(directory: Path) -> str:
    path = private_file(directory, "secret_key")
    with FileLock(directory / "secret_key.lock"):
        if not path.read_text().strip():
            path.write_text(secrets.token_urlsafe(48))
        return path.read_text().strip()


def is_on_network(directory: Path, mounts: Path = Path("/proc/mounts")) -> bool:
    """SQLite's write-ahead log needs shared memory, which a network filesystem cannot give."""
    entries = (
        [line.split()[1:3] for line in mounts.read_text().splitlines()] if mounts.exists() else []
    )
    holding = [
        (point, kind)
        for point, kind in reversed(entries)
        if directory.resolve().is_relative_to(point)
    ]
    return bool(holding) and max(holding, key=lambda entry: len(entry[0]))[1].startswith(
        _NETWORK_FILESYSTEMS
    )
