"""Words to inputs and flags. fire only collects them: it would run a command before refusing a typo."""

from collections.abc import Mapping

import fire

from mftools.bounds import Count
from mftools.errors import UsageError
from mftools.stages.flags import Flag, spelled

COMMON = {
    "threads": Flag("threads", Count, None),
    "quiet": Flag("quiet", bool, False),
    "traceback": Flag("traceback", bool, False),
}


def _is_flag(word: str) -> bool:
    return word.startswith("--") or (word.startswith("-") and word[1:2].isalpha())


def _explicit(words: list[str], known: Mapping[str, Flag]) -> list[str]:
    """Spell each flag --name=value, so that a switch cannot swallow a path nor a bare flag mean true."""
    spelled_out, seen, rest = [], set(), list(words)
    while rest:
        word = rest.pop(0)
        if _is_flag(word):
            name, equals, value = word.lstrip("-").partition("=")
            name = name.replace("-", "_")
            if not name:
                raise UsageError(f"{word} is not a flag")
            if not equals:
                switch = name in known and known[name].annotation is bool
                if rest and (rest[0].lower() in ("true", "false") if switch else not _is_flag(rest[0])):
                    value = rest.pop(0)
                elif switch or name not in known:
                    value = "true"
                else:
                    raise UsageError(f"{spelled(name)} needs a value")
            if name in seen:
                raise UsageError(f"{spelled(name)} is given twice; separate several values with commas")
            seen.add(name)
            word = f"--{name}={value}"
        spelled_out.append(word)
    return spelled_out


def collect(words: list[str], known: Mapping[str, Flag]) -> tuple[list[str], dict[str, str]]:
    """The inputs and the flags, all as typed."""
    inputs: list[str] = []
    flags: dict[str, str] = {}

    @fire.decorators.SetParseFn(str)
    def keep(*given: str, **named: str) -> None:
        inputs.extend(given)
        flags.update(named)

    # No word can hold a NUL, so this frees a lone "-", fire's own separator, to mean standard input.
    fire.Fire(keep, [*_explicit(words, known), "--", "--separator=\0"])
    return inputs, flags
