"""Writing files so that nothing of the user's is lost or opened up."""

import os
import re
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

from ..errors import InputError
from .problems import naming

_HEAD_BYTES = 4096


def write_whole(path: Path, content: bytes, like: Path | None = None) -> None:
    """Replace `path` in one step, so that a crash cannot leave half a file.

    A link is written through. An existing file keeps its owner and mode; a new one is no more open than `like`.
    """
    with naming(path):
        if path.exists() and not path.is_file():
            path.write_bytes(content)  # a device or a pipe must not be replaced
            return
        target = Path(os.path.realpath(path))
        target.parent.mkdir(parents=True, exist_ok=True)
        old = target.stat() if target.exists() else None
        mode = 0o600 if old else like.stat().st_mode & 0o666 | 0o600 if like else 0o666
        partial = target.with_name(f".{os.urandom(8).hex()}.partial")
        try:
            with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            if old:
                _copy_access(old, partial)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


def _copy_access(old: os.stat_result, path: Path) -> None:
    if sys.platform != "win32":
        for owner, group in ((-1, old.st_gid), (old.st_uid, -1)):
            with suppress(OSError):  # only root may give a file away
                os.chown(path, owner, group)
    other_group = path.stat().st_gid != old.st_gid
    path.chmod(stat.S_IMODE(old.st_mode) & ~(stat.S_IRWXG if other_group else 0))


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Take turns at reading, changing and writing `path`. The lock is on its folder, as the file gets replaced."""
    if not find_spec("fcntl"):  # as on Windows
        yield
        return
    import fcntl

    with naming(path):
        (folder := Path(os.path.realpath(path)).parent).mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def require_replaceable(path: Path, kind: str, signature: bytes) -> None:
    """Refuse an output path that holds anything but an earlier output, whose first bytes match `signature`."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; a {kind} is one file, so name one in it")
    if path.is_file():
        with naming(path), path.open("rb") as file:
            if (head := file.read(_HEAD_BYTES)) and not re.match(signature, head, re.DOTALL):
                raise InputError(f"this is not a {kind}, so it is not overwritten; choose another name")
