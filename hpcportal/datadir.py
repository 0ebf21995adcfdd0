"""The data directory, which holds the SQLite database and the secret key."""

import os
import secrets
from pathlib import Path

from filelock import FileLock
from platformdirs import user_data_path

_NETWORK_FILESYSTEMS = (
    "afs",
    "beegfs",
    "ceph",
    "cifs",
    "fuse",
    "gpfs",
    "lustre",
    "nfs",
    "panfs",
    "smb",
    "wekafs",
)


def location() -> Path:
    chosen = os.environ.get("HPCPORTAL_DATA_DIR") or user_data_path("hpcportal")
    return Path(chosen).expanduser().absolute()


def private_file(directory: Path, name: str) -> Path:
    """Return a file that only its owner can read, making it and the directory if they are new."""
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = directory / name
    if not path.exists():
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
    if not mounts.exists():
        return False
    filesystem_at = {}
    for line in mounts.read_text().splitlines():
        _device, mount_point, filesystem, *_options = line.split()
        filesystem_at[Path(mount_point)] = filesystem
    directory = directory.resolve()
    for folder in [directory, *directory.parents]:
        if folder in filesystem_at:
            return filesystem_at[folder].startswith(_NETWORK_FILESYSTEMS)
    return False
