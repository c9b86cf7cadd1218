"""Where stages meet files: reading any table, and writing results whole or not at all."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any, TypeVar

from mftools.errors import DataError, MftoolsError, UsageError
from mftools.stages.flags import Command
from mftools.tables import Document, Model, Table
from mftools.tables.parquet import MAGIC, TEXT_SUFFIXES, as_kind, read_parquet, write_parquet

STANDARD_STREAM = Path("-")
_LOCK_SECONDS = 600

Kind = TypeVar("Kind", bound=Table)


class Locked(MftoolsError):
    exit_code = 6


def read_table(path: Path, kind: type[Kind]) -> Kind:
    """A Parquet table or, for small tables that people keep by hand, a CSV or spreadsheet."""
    if path == STANDARD_STREAM:
        if not (content := sys.stdin.buffer.read()):
            raise DataError("standard input is empty: the stage before failed, or no input file was given")
        return read_parquet(content, kind, "standard input")
    if not path.exists():
        raise DataError(f"{path} does not exist")
    if path.is_dir():
        raise DataError(f"{path} is a folder, not a table; `mftools ingest` reads folders")
    if not path.is_file():
        return read_parquet(path.read_bytes(), kind, str(path))
    with path.open("rb") as file:
        if file.read(len(MAGIC)) == MAGIC or path.suffix.lower() == ".parquet":
            return read_parquet(path, kind, str(path))
    from mftools.ingestion.plain import read_plain

    return as_kind(read_plain(path, kind), kind, str(path))


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes the path's place once it is complete and on disk."""
    if path.exists() and not path.is_file():  # a device or pipe must not be replaced
        with path.open("wb") as file:
            yield file
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with draft.open("wb") as file:
            if path.exists():
                draft.chmod(path.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def holding(lock: Path, guarded: Path) -> Iterator[None]:
    """Wait for any other run that holds this lock file."""
    from filelock import FileLock, Timeout

    try:
        with FileLock(lock, timeout=_LOCK_SECONDS):
            yield
    except Timeout:
        raise Locked(f"another run has held {guarded} for over {_LOCK_SECONDS // 60} minutes") from None


def appending(flags: Mapping[str, Any], outputs: Mapping[str, Path]) -> AbstractContextManager[None]:
    """Held from reading a file to replacing it, or one of two appends would drop the other's days."""
    stored = flags.get("append")
    if isinstance(stored, Path) and stored.is_file():
        stored = stored.resolve()
        if stored in map(Path.resolve, outputs.values()):
            return holding(stored.with_name(f".{stored.name}.lock"), stored)
    return nullcontext()


def _writer(content: Table | str | bytes, path: Path) -> Callable[[IO[bytes]], Any]:
    if isinstance(content, Table):
        if path.suffix.lower() not in TEXT_SUFFIXES:
            table = content
            return lambda file: write_parquet(table, file)
        from mftools.tables.text import as_csv, as_json

        content = as_csv(content) if path.suffix.lower() == ".csv" else as_json(content)
    data = content.encode() if isinstance(content, str) else content
    return lambda file: file.write(data)


def check_destinations(
    stage: Command, inputs: Sequence[Any], flags: Mapping[str, Any], outputs: Mapping[str, Path]
) -> None:
    """Refuse, before any work, outputs that cannot be written or would destroy an input."""
    named = list(outputs.values())
    if STANDARD_STREAM in named:
        raise UsageError("only --out can be standard output")
    if "save_model" in outputs and outputs["save_model"].suffix.lower() in TEXT_SUFFIXES:
        raise UsageError("--save-model writes Parquet, so that it can be read back; name it *.parquet")
    read = [(stage.input, path) for path in inputs] + [
        (stage.flags[name], path) for name, path in flags.items()
    ]
    for flag, path in read:
        renewed = flag and (flag.item in (stage.result_type, Model) or flag.name == "append")
        if isinstance(path, Path) and not renewed and path.resolve() in map(Path.resolve, named):
            raise UsageError(f"{path} is an input, and writing there would destroy it")
    if len({path.resolve() for path in named}) < len(named):
        raise UsageError("two outputs name the same file")
    for path in named:
        if path.is_dir() and not stage.writes_folder:
            raise UsageError(f"{path} is a folder; name a file to write")
        existing = next(parent for parent in path.resolve().parents if parent.exists())
        if not existing.is_dir() or not (os.access(existing, os.W_OK) or os.access(path, os.W_OK)):
            raise UsageError(f"cannot write {path}: {existing} is not a writable folder")


def files_of(result: Any, path: Path) -> dict[Path, Table | str | bytes]:
    """The files that a result becomes when it is sent to `path`."""
    if isinstance(result, Document):
        folder = path.with_name(f"{path.stem}_figures")
        return {path: result.text} | {folder / name: data for name, data in result.files.items()}
    if isinstance(result, Mapping):
        if path.suffix and not path.is_dir():
            return {path: next(iter(result.values()))}
        return {path / f"{name}.parquet": table for name, table in result.items()}
    return {path: result}


def write_files(contents: Mapping[Path, Table | str | bytes]) -> None:
    """None replaces an existing file until all have been written. A .csv or .json path gets that format."""
    with ExitStack() as drafts:
        for path, content in contents.items():
            try:
                file = drafts.enter_context(replacing(path))
                _writer(content, path)(file)
                file.flush()
            except OSError as error:
                raise DataError(f"cannot write {path}: {error.strerror or error}") from error
