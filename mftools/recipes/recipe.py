"""A recipe, read and checked whole before any stage runs."""

from __future__ import annotations

import glob
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mftools.errors import DataError, MftoolsError, UsageError, suggestion
from mftools.ingestion.reading.decoding import decoded
from mftools.stages.flags import Command, Flag, command
from mftools.stages.registry import SECTIONS, STAGES
from mftools.tables import Holdings, Members, Table

MOST_BYTES = 1_000_000
_SECTIONS = ("stage", "rebalance", "sweep")


@dataclass(frozen=True)
class Reference:
    """An earlier stage's result, or one named table of it."""

    step: int
    part: str | None = None


@dataclass(frozen=True)
class Step:
    number: int  # from 0
    command: Command
    id: str | None
    inputs: tuple[Path | Reference, ...]
    flags: dict[str, Any]
    outputs: dict[str, Path]
    patterns: tuple[Path, ...] = ()  # the inputs as written, of a stage that fetches: wildcards and all

    def sources(self) -> list[Path | Reference]:
        """Every file and earlier result that it reads."""
        given = [value for name, value in self.flags.items() if self.command.flags[name].takes_file]
        nested = [value if isinstance(value, tuple) else (value,) for value in (self.inputs, *given)]
        return [source for sources in nested for source in sources if not isinstance(source, str)]

    def references(self) -> set[int]:
        return {source.step for source in self.sources() if isinstance(source, Reference)}


def leading_to(last: list[Step], steps: list[Step]) -> list[Step]:
    """These steps and all that they depend on, in order."""
    needed = {step.number for step in last}
    for step in reversed(steps):
        if step.number in needed:
            needed |= step.references()
    return [step for step in steps if step.number in needed]


@contextmanager
def in_stage(number: int, name: str) -> Iterator[None]:
    """Say in which stage an error arose."""
    try:
        yield
    except MftoolsError as error:
        raise type(error)(f"stage {number + 1} ({name}): {error}") from error


def folded_keys(table: Any, where: str) -> dict[str, Any]:
    """Keys as Python names: `Train-End` is `train_end`."""
    if not isinstance(table, Mapping):
        raise UsageError(f"{where} must be a table of keys and values")
    folded = {key.strip().lower().replace("-", "_"): value for key, value in table.items()}
    if len(folded) < len(table):
        raise UsageError(f"{where} has a key twice, in different spellings")
    return folded


@dataclass(frozen=True)
class Recipe:
    folder: Path  # relative paths start here
    stages: list[dict[str, Any]]
    settings: dict[str, dict[str, Any]] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path, folder: Path | None = None) -> Recipe:
        if path.stat().st_size > MOST_BYTES:
            raise UsageError(f"{path} is over {MOST_BYTES:,} bytes, so it is not a recipe")
        try:
            document = folded_keys(tomllib.loads(decoded(path.read_bytes(), str(path))), str(path))
        except tomllib.TOMLDecodeError as error:
            raise UsageError(
                f'{path} is not valid TOML: {error}. Text goes in straight "quotes", and paths take /'
            ) from error
        for key in document:
            if key not in _SECTIONS:
                raise UsageError(f"{path} has the unknown key {key}.{suggestion(key, _SECTIONS)}")
        stages = document.pop("stage", None)
        if not stages or not isinstance(stages, list):
            raise UsageError(f"{path} has no stages; each starts with [[stage]]")
        return cls(
            (folder or path.parent).absolute(),
            [folded_keys(stage, f"stage {number}") for number, stage in enumerate(stages, 1)],
            {name: folded_keys(section, f"[{name}]") for name, section in document.items()},
        )

    def changed(self, changes: Mapping[str, Any]) -> Recipe:
        """With flags replaced. A change is named STAGE.FLAG, by a stage's id or its command."""
        stages = [dict(stage) for stage in self.stages]
        for name, value in changes.items():
            stage, key = _addressed(name, stages)
            stage[key] = value
        return Recipe(self.folder, stages, self.settings)

    def is_setting(self, name: str) -> bool:
        """Whether STAGE.FLAG is a plain value, which has no bearing on the files that are read."""
        stage, key = _addressed(name, self.stages)
        stage_name = _command_name(stage)
        flag = command(stage_name).flags.get(key) if stage_name in STAGES else None
        return flag is not None and not flag.takes_file

    def steps(self) -> list[Step]:
        steps: list[Step] = []
        for number, stage in enumerate(self.stages):
            with in_stage(number, _command_name(stage) or "no command"):
                steps.append(self._step(stage, steps))
        for step in steps:
            with in_stage(step.number, step.command.name):
                for source in step.sources():
                    if (
                        isinstance(source, Path)
                        and not source.exists()
                        and source not in step.outputs.values()
                    ):
                        raise DataError(f"{source} does not exist")
        return steps

    def _step(self, stage: Mapping[str, Any], earlier: list[Step]) -> Step:
        name = _command_name(stage)
        if not name:
            raise UsageError(f"it needs a command; its keys are {', '.join(stage) or 'none'}")
        if name in SECTIONS["Recipes"]:
            raise UsageError("a recipe cannot run another recipe")
        stage_command = command(name)
        given = {key: value for key, value in stage.items() if key not in ("command", "id", "input")}
        flags = stage_command.convert(given, stage_command.outputs)
        outputs = {flag: self.folder / path for flag, path in stage_command.take_outputs(flags).items()}
        for flag in [stage_command.flags[name] for name in flags if stage_command.flags[name].takes_file]:
            paths = flags[flag.name] if flag.many else [flags[flag.name]]
            sources = tuple(
                path if path in flag.words else self._source(path, flag, earlier) for path in paths
            )
            flags[flag.name] = sources if flag.many else sources[0]
        step_id = str(stage["id"]) if "id" in stage else None
        if step_id is not None and (
            not re.fullmatch(r"[\w-]+", step_id) or step_id in [s.id for s in earlier]
        ):
            raise UsageError(f"the id {step_id!r} must be one word that no other stage has")
        inputs = self._inputs(stage_command, stage.get("input"), earlier)
        fetched = _listed(stage.get("input", [])) if stage_command.declares.fetches else []
        patterns = tuple(self.folder / pattern for pattern in fetched)
        return Step(len(earlier), stage_command, step_id, inputs, flags, outputs, patterns)

    def _inputs(self, stage: Command, given: Any, earlier: list[Step]) -> tuple[Path | Reference, ...]:
        if stage.input is None:
            if given is not None:
                raise UsageError("it takes no input")
            return ()
        if given is None:
            if earlier and stage.input.takes_table:
                return (_fitting(Reference(len(earlier) - 1), stage.input, earlier),)
            raise UsageError('it needs an input, such as input = "market.parquet"')
        paths = [stage.input.convert(item) for item in _listed(given)]
        if stage.many_inputs:
            paths = [match for path in paths for match in self._matches(path)]
        if not paths or (len(paths) > 1 and not stage.many_inputs):
            raise UsageError("it takes one input")
        return tuple(self._source(path, stage.input, earlier) for path in paths)

    def _matches(self, pattern: Path) -> list[Path]:
        if (self.folder / pattern).exists():
            return [pattern]
        return [Path(match) for match in sorted(glob.glob(str(pattern), root_dir=self.folder))] or [pattern]  # noqa: PTH207

    def _source(self, path: Path, flag: Flag, earlier: list[Step]) -> Path | Reference:
        """`@id`, `@id.part`, or a file. A file that an earlier stage writes is that stage's result."""
        if str(path).startswith("@"):
            step_id, _, part = str(path)[1:].partition(".")
            named = [step for step in earlier if step.id == step_id]
            if not named:
                hint = suggestion(step_id, [step.id for step in earlier if step.id])
                raise UsageError(f"no earlier stage has the id {step_id}.{hint}")
            return _fitting(Reference(named[0].number, part or None), flag, earlier)
        path = self.folder / path
        for step in reversed(earlier):
            for output, written in step.outputs.items():
                if written == path:
                    return _fitting(Reference(step.number, step.command.parts.get(output)), flag, earlier)
                if written == path.parent and step.command.writes_folder:
                    return Reference(step.number, path.stem)
        return path


def _listed(given: Any) -> list[Any]:
    return given if isinstance(given, list) else [given]


def _command_name(stage: Mapping[str, Any]) -> str:
    return " ".join(str(stage.get("command", "")).lower().replace("_", " ").split())


def _addressed(name: str, stages: list[dict[str, Any]]) -> tuple[dict[str, Any], str]:
    """The stage and the key that STAGE.FLAG names."""
    owner, _, flag = name.lower().rpartition(".")
    named = [stage for stage in stages if owner and str(stage.get("id", "")).lower() == owner]
    named = named or [stage for stage in stages if _command_name(stage) == owner]
    if len(named) != 1:
        problem = "several stages; give one an id" if named else "no stage; write it like knn.k"
        raise UsageError(f"{name} names {problem}")
    return named[0], flag.replace("-", "_")


def _fitting(reference: Reference, flag: Flag, earlier: list[Step]) -> Reference:
    maker = earlier[reference.step].command
    if not flag.takes_table:
        raise UsageError(f"{flag.name} is read from a file, and cannot be the result of {maker.name}")
    accepted = (Members, Holdings) if flag.item is Members else flag.item
    if not (reference.part or maker.writes_folder or issubclass(maker.result_type, accepted)):
        made = f"a {maker.result_type.kind} table" if issubclass(maker.result_type, Table) else "no table"
        remedy = f", as `mftools {flag.item.made_by}` makes" if flag.item.made_by else ""
        raise UsageError(
            f"{flag.name} must be a {flag.item.kind} table{remedy}, but {maker.name} gives {made}"
        )
    return reference


def assignments(text: str) -> dict[str, str]:
    """Words such as knn.k=10 select.n=50,100 as a mapping."""
    pairs = [word.partition("=") for word in text.replace(";", " ").split()]
    wrong = [name for name, _, value in pairs if not value]
    if wrong:
        raise UsageError(f"{wrong[0]} is not written STAGE.FLAG=VALUE")
    return {name: value for name, _, value in pairs}
