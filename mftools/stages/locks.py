"""Locks between processes. The system frees them when a process dies, however it dies."""

import fcntl
import os
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from mftools.errors import MftoolsError

_LOCK_SECONDS = 600
_POLL_SECONDS = 0.05


class Locked(MftoolsError):
    exit_code = 6


@contextmanager
def holding(lock: Path, guarded: Path) -> Iterator[None]:
    """Wait for any other run that holds this lock file."""
    deadline = time.monotonic() + _LOCK_SECONDS
    while (file := _open_if_free(lock)) is None:
        if time.monotonic() > deadline:
            raise Locked(f"another run has held {guarded} for over {_LOCK_SECONDS // 60} minutes")
        time.sleep(_POLL_SECONDS)
    with file:
        try:
            yield
        finally:
            lock.unlink(missing_ok=True)


def _open_if_free(lock: Path) -> IO[bytes] | None:
    with suppress(BlockingIOError):
        return open_locked(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    return None


def draft_of(path: Path) -> Path:
    """One name for each destination, so that the next run takes over what a killed one left."""
    return path.with_name(f".{path.name}.tmp")


def _discard_abandoned(draft: Path) -> None:
    if draft.exists() and (file := _open_if_free(draft)) is not None:
        with file:
            draft.unlink()


@contextmanager
def appending(given: Any, outputs: Mapping[str, Path]) -> Iterator[None]:
    """Held from reading a file to replacing it, or one of two appends would drop the other's days."""
    stored = given.resolve() if isinstance(given, Path) and given.is_file() else None
    if stored is None or stored not in map(Path.resolve, outputs.values()):
        yield
        return
    with holding(stored.with_name(f".{stored.name}.lock"), stored):
        _discard_abandoned(draft_of(stored))  # this run may be refused before it writes
        yield


def open_locked(path: Path, mode: int = fcntl.LOCK_EX) -> IO[bytes]:
    """Open or create a file and lock it until it is closed. The holder before may move or remove it."""
    while True:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666), "r+b")
        with ExitStack() as closing:
            closing.enter_context(file)
            fcntl.flock(file, mode)
            with suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(file.fileno()), path.stat()):
                    closing.pop_all()
                    return file


@contextmanager
def shared_scratch(folder: Path) -> Iterator[None]:
    """A folder that several runs may use at once. The last to finish removes it; a failure keeps it."""
    with open_locked(folder / ".lock", fcntl.LOCK_SH) as lock:
        yield
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            finished = folder.rename(folder.with_name(f"{folder.name}.{os.getpid()}"))
            shutil.rmtree(finished)
