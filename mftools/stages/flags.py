"""A stage's signature is its flags: this reads it, and converts given values by the annotations.

The first parameter, if positional, is the main input. A parameter annotated with a kind of table is
read from a file. One annotated with a dataclass stands for that dataclass's fields.
"""

import dataclasses
import importlib
import inspect
import math
import types
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from mftools.declarations import declared
from mftools.errors import UsageError, suggestion
from mftools.stages.registry import SECTIONS, STAGES
from mftools.tables import Table

REQUIRED = inspect.Parameter.empty
TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def spelled(name: str) -> str:
    return "--" + name.replace("_", "-")


def is_in_memory(value: Any) -> bool:
    """A table, DataFrame or Series, told without importing pandas."""
    return hasattr(value, "columns") or hasattr(value, "to_frame")


@dataclasses.dataclass(frozen=True)
class Flag:
    name: str
    annotation: Any  # never a union with None
    default: Any
    group: str | None = None
    words: tuple[str, ...] = ()  # what a file flag takes in place of a path: Path | Literal["alpha158"]

    @property
    def many(self) -> bool:
        return get_origin(self.annotation) is Sequence

    @property
    def item(self) -> Any:
        return get_args(self.annotation)[0] if self.many else self.annotation

    @property
    def takes_table(self) -> bool:
        return isinstance(self.item, type) and issubclass(self.item, Table)

    @property
    def takes_file(self) -> bool:
        return self.takes_table or self.item is Path

    def convert(self, value: Any) -> Any:
        """A value typed at the shell, in a recipe or in Python, as the annotation's type."""
        if value is None and self.default is None:
            return None
        if not self.many:
            return self._convert_item(value)
        if isinstance(value, Mapping):
            value = [f"{name}={item}" for name, item in value.items()]
        elif isinstance(value, str):
            value = [item.strip() for item in value.split(",")]
        elif not isinstance(value, list | tuple | range) and getattr(value, "ndim", 0) != 1:
            value = [value]
        items = tuple(self._convert_item(item) for item in value)
        if not items and self.default != ():
            raise UsageError(f"{spelled(self.name)} needs at least one value")
        return items if self.takes_file else tuple(dict.fromkeys(items))

    def _convert_item(self, value: Any) -> Any:
        kind, *bounds = get_args(self.item) if get_origin(self.item) is Annotated else (self.item,)
        if self.takes_file:
            if isinstance(value, str) and value.lower() in self.words:
                return value.lower()
            if isinstance(value, str | Path) and str(value):
                return Path(value).expanduser()
            if is_in_memory(value):
                return value
            raise UsageError(f"{spelled(self.name)} must be a path, not {value!r}")
        wording = bounds[0].wording if bounds else ""
        try:
            converted = _as(kind, value)
        except (ValueError, KeyError):
            wording = wording if kind is str and wording else _wording(kind)
        else:
            if kind in (int, float) and abs(converted) >= 2**63:
                wording = "under 9e18 in size"
            elif all(bound.holds(converted) for bound in bounds):
                return converted
        raise UsageError(f"{spelled(self.name)} must be {wording}, not {value!r}")


def _as(kind: Any, value: Any) -> Any:
    if isinstance(value, Mapping | list | types.NoneType):
        raise ValueError
    text = value.isoformat()[:10] if isinstance(value, date) else str(value).strip()
    if get_origin(kind) is Literal:
        return {str(choice).lower(): choice for choice in get_args(kind)}[text.lower()]
    if kind is bool:
        return TRUTHS[text.lower()]
    if kind is str:
        if not text or isinstance(value, bool):
            raise ValueError
        return text
    if not math.isfinite(number := float(text)) or (kind is int and not number.is_integer()):
        raise ValueError
    return int(text) if kind is int and text.isdigit() else kind(number)


def _wording(kind: Any) -> str:
    if get_origin(kind) is Literal:
        return "one of " + ", ".join(map(str, get_args(kind)))
    return {bool: "true or false", int: "a whole number", float: "a number", str: "some text"}[kind]


def _first_type(annotation: Any) -> Any:
    if get_origin(annotation) in (Union, types.UnionType):
        return next(member for member in get_args(annotation) if member is not types.NoneType)
    return annotation


def _words(annotation: Any) -> tuple[str, ...]:
    if Path not in get_args(annotation):
        return ()
    literals = [member for member in get_args(annotation) if get_origin(member) is Literal]
    return tuple(word for literal in literals for word in get_args(literal))


def _parameters(target: Any, group: str | None = None) -> list[tuple[inspect.Parameter, Flag]]:
    hints = get_type_hints(target, include_extras=True)
    return [
        (parameter, Flag(name, _first_type(hints[name]), parameter.default, group, _words(hints[name])))
        for name, parameter in inspect.signature(target).parameters.items()
    ]


def flags_of(group: Any, name: str | None = None) -> dict[str, Flag]:
    """A dataclass's fields as flags."""
    return {flag.name: flag for _, flag in _parameters(group, name)}


class Command:
    """A stage, imported, with its flags."""

    def __init__(self, name: str) -> None:
        self.name = name
        module, function = STAGES[name].function.split(":")
        self.function: Callable[..., Any] = getattr(importlib.import_module(f"mftools.{module}"), function)
        self.declares = declared(self.function)
        self.parts = self.declares.parts
        self.input: Flag | None = None
        self.many_inputs = False
        self.flags: dict[str, Flag] = {}
        self.groups: dict[str, Any] = {}
        for parameter, flag in _parameters(self.function):
            if parameter.kind is not parameter.KEYWORD_ONLY:
                self.input, self.many_inputs = flag, parameter.kind is parameter.VAR_POSITIONAL
            elif dataclasses.is_dataclass(flag.annotation):
                self.groups[flag.name] = flag.annotation
                self.flags |= flags_of(flag.annotation, flag.name)
            else:
                self.flags[flag.name] = flag

    @cached_property
    def result_type(self) -> Any:
        return _first_type(get_type_hints(self.function)["return"])

    @property
    def runs_recipes(self) -> bool:
        return self.name in SECTIONS["Recipes"]

    @property
    def writes_folder(self) -> bool:
        return get_origin(self.result_type) is dict

    @property
    def outputs(self) -> dict[str, Flag]:
        """The flags that name files to write. A command that writes its own `out` has none."""
        names = [] if "out" in self.flags else ["out", *self.parts]
        return {name: Flag(name, Path, None) for name in names}

    def take_outputs(self, flags: dict[str, Any]) -> dict[str, Path]:
        """Remove the files to write from converted flags. A file appended to is the default `out`."""
        outputs = {name: path for name in self.outputs if (path := flags.pop(name, None))}
        stored = self.declares.appended_to(flags)
        if isinstance(stored, Path):
            outputs.setdefault("out", stored)
        return outputs

    def convert(self, given: Mapping[str, Any], extra: Mapping[str, Flag] | None = None) -> dict[str, Any]:
        """Check and convert flags, refusing unknown and missing ones. No file is read."""
        known = self.flags | dict(extra or {})
        for name in given:
            if name not in known:
                hint = suggestion(spelled(name), map(spelled, known))
                raise UsageError(f"there is no flag {spelled(name)}.{hint} See `mftools {self.name} --help`")
        values = {name: known[name].convert(value) for name, value in given.items()}
        for name, flag in self.flags.items():
            if flag.default is REQUIRED and name not in values:
                raise UsageError(f"{spelled(name)} is required. See `mftools {self.name} --help`")
        return values


@cache
def command(name: str) -> Command:
    if name not in STAGES and name.partition(" ")[0] == "ingest":
        kinds = ", ".join(stage.split()[1] for stage in STAGES if " " in stage)
        raise UsageError(f"say what to ingest, as in `mftools ingest prices FILE`; the kinds are {kinds}")
    if name not in STAGES:
        raise UsageError(f"there is no command {name!r}.{suggestion(name, STAGES)} See `mftools --help`")
    return Command(name)
