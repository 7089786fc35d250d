"""Built things, kept outside the checkout under a hash of what they were made from."""

import fcntl
import hashlib
import os
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from .paths import CACHE
from .util import files_under, remove

UNUSED_DAYS = 14

Input = str | Path


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _fingerprint(item: Input) -> str:
    # A path in the cache already holds the hash of its own inputs, and its time tells a rebuild.
    if isinstance(item, str):
        return item
    if item.is_relative_to(CACHE):
        return f"{item} {item.lstat().st_mtime_ns}"
    files = files_under(item) if item.is_dir() else [item]
    return str([(str(f.relative_to(item)), f.stat().st_mode & 0o100, file_hash(f)) for f in files])


def cached(name: str, inputs: Iterable[Input], build: Callable[[Path], None]) -> Path:
    """Return the folder that `build` filled. The module that defines `build` is an input too."""
    parts = [_fingerprint(item) for item in (*inputs, Path(build.__code__.co_filename))]
    entry = CACHE / f"{name}-{hashlib.sha256(repr(parts).encode()).hexdigest()[:16]}"
    result = entry / "out"
    entry.mkdir(parents=True, exist_ok=True)
    with (entry / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        os.utime(entry)
        if not result.exists():
            partial = entry / "partial"
            remove(partial)
            partial.mkdir()
            build(partial)
            partial.rename(result)
    return result


def prune() -> None:
    for lock in CACHE.glob("*/lock"):
        if time.time() - lock.parent.stat().st_mtime > UNUSED_DAYS * 86400:
            remove(lock.parent)
