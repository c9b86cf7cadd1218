"""The entry point: find the command, and turn any failure into one message and an exit code."""

import atexit
import gc
import os
import sys

from mftools.stages.registry import SECTIONS, STAGES
from mftools.version import __version__

_THREAD_VARIABLES = ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_INTERRUPTED, _BROKEN_PIPE = 130, 141


def overview(prefix: str = "") -> str:
    lines = ["Usage: mftools COMMAND [INPUT] [--flag VALUE ...]"]
    for title, section in SECTIONS.items():
        rows = [f"  {name:<19}{stage.summary}" for name, stage in section.items() if name.startswith(prefix)]
        lines += ["", title, *rows] if rows else []
    example = "mftools ingest prices vendor/*.csv --out market.parquet" if prefix else "mftools demo"
    return "\n".join(
        [
            *lines,
            "",
            "`mftools COMMAND --help` lists a command's flags. `mftools completion bash` (or zsh)",
            "prints a script for shell completion.",
            "",
            f"Example:\n  {example}\n",
        ]
    )


def _limit_threads(words: list[str]) -> None:
    """Numba, BLAS and Arrow (through OMP_NUM_THREADS) size their pools when they are imported."""
    for word, following in zip(words, [*words[1:], ""], strict=True):
        flag, _, value = word.partition("=")
        if flag == "--threads" and (count := value or following).isdecimal() and int(count) > 0:
            os.environ.update(dict.fromkeys(_THREAD_VARIABLES, count))


def _dispatch(words: list[str]) -> None:
    if words[0] == "help":
        words = [*words[1:], "--help"]
    if words[0] in ("-h", "--help"):
        print(overview(), end="")
    elif words[0] == "--version":
        print(f"mftools {__version__}")
    elif words[0] == "ingest" and words[1:] in (["-h"], ["--help"]):
        print(overview("ingest"), end="")
    elif words[0] == "completion":
        from mftools.cli.completion import completion

        print(completion(words[1:]))
    else:
        _limit_threads(words)
        from mftools.cli.execute import execute

        name = _command_name(words)
        execute(name, words[len(name.split()) :])


def _command_name(words: list[str]) -> str:
    return " ".join(words[:2]) if words[0] == "ingest" else words[0]


def _explain(error: BaseException) -> tuple[str, int]:
    from mftools.errors import MftoolsError

    if isinstance(error, MftoolsError):
        return str(error), error.exit_code
    if isinstance(error, MemoryError):
        return "out of memory; use fewer symbols or years", 1
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}" if error.filename else str(error), 1
    return f"unexpected {type(error).__name__}: {error}. Add --traceback to see where", 1


def invoke(words: list[str]) -> int:
    """Run one command line and return its exit code."""
    words = words or ["--help"]
    try:
        _dispatch(words)
        sys.stdout.flush()
    except BrokenPipeError:
        return _BROKEN_PIPE
    except KeyboardInterrupt:
        return _INTERRUPTED
    except Exception as error:
        if "--traceback" in words:
            raise
        message, code = _explain(error)
        name = _command_name(words)
        print(f"mftools{' ' + name if name in STAGES else ''}: error: {message}", file=sys.stderr)
        return code
    return 0


def _exit_at_once(codes: list[int]) -> None:
    """The last exit handler. Python would go on to take every module and array apart, for nothing."""
    if codes:  # else a traceback is on its way out
        os._exit(codes[0])


def main() -> None:
    # Always buffered: under PYTHONUNBUFFERED, Python lets a write that a full disk cuts short pass.
    sys.stdout = os.fdopen(1, "w", encoding="utf-8", errors="backslashreplace", closefd=False)
    sys.stderr.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    # Start-up is most of a short command. Imports make many objects and no garbage, and idle BLAS threads
    # would spin on the cores that the other stages of a pipe need.
    gc.set_threshold(500_000)
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # so NumPy reuses what Arrow frees
    codes: list[int] = []
    atexit.register(_exit_at_once, codes)
    codes.append(invoke(sys.argv[1:]))
    # The next stage need not wait for our exit, and Python will not complain of a broken pipe.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(codes[0])
