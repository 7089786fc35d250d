"""Running programs and writing files."""

import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path


class LabError(Exception):
    """A failure that is reported without a traceback."""


def say(message: str) -> None:
    sys.stderr.write(f"lab: {message}\n")


def run(
    *argv: str | Path, stdin: str = "", cwd: Path | None = None, env: Mapping[str, str] | None = None
) -> str:
    """Return a program's output. A failure carries its last lines."""
    words = [str(word) for word in argv]
    environment = {**os.environ, "LC_ALL": "C", **(env or {})}
    done = subprocess.run(
        words, input=stdin, cwd=cwd, env=environment, capture_output=True, text=True, errors="replace"
    )
    if done.returncode != 0:
        tail = "".join(f"\n  | {line}" for line in (done.stdout + done.stderr).splitlines()[-20:])
        raise LabError(f"{shlex.join(words)} exited with {done.returncode}{tail}")
    return done.stdout


def write(path: Path, text: str, mode: int = 0o644) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)


def copy(source: Path, target: Path) -> None:
    """Copy a file. Only its executable bit counts, so that a checkout's umask does not."""
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
    target.chmod(0o755 if source.stat().st_mode & 0o100 else 0o644)


def copy_or_link(source: Path, target: Path) -> None:
    """As `copy`, but a symbolic link stays one."""
    if source.is_symlink():
        symlink(target, source.readlink())
    else:
        copy(source, target)


def link_or_copy(source: Path, target: Path) -> None:
    """Never a symbolic link: programs that index a repository may list where that leads."""
    try:
        target.hardlink_to(source.resolve())
    except OSError:
        shutil.copyfile(source, target)


def symlink(link: Path, target: str | Path) -> None:
    link.parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(target)


def remove(path: Path) -> None:
    run("rm", "-rf", "--one-file-system", path)


def files_under(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)


def render(source: Path, target: Path, values: Mapping[str, str]) -> None:
    """Copy a tree of text files, replacing each @NAME@ in paths and contents."""

    def fill(text: str) -> str:
        for name, value in values.items():
            text = text.replace(f"@{name}@", value)
        return text

    for path in files_under(source):
        result = target / fill(str(path.relative_to(source)))
        copy(path, result)
        result.write_text(fill(result.read_text()))


def wait_for(what: str, ready: Callable[[], bool], seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while not ready():
        if time.monotonic() > deadline:
            raise LabError(f"gave up waiting for {what} after {seconds:g} s")
        time.sleep(0.05)
