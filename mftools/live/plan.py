"""Which of a recipe's stages `rebalance` needs: at a review, and on every other evening."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from mftools.errors import UsageError
from mftools.recipes.recipe import Recipe, Reference, Step, leading_to
from mftools.tables import Delistings, Holdings, Market, Table

Source = Path | Reference
# The fields of a Routine that name a table, and those that are stored as they are.
_SOURCES = ("market", "delistings", "origin")
_FACTS = ("every", "origin_kind", "trades_origin")


def given(step: Step, kind: type[Table]) -> list[Source]:
    """What the step's input and flags name for tables of this kind."""
    command = step.command
    inputs = list(step.inputs) if command.input and command.input.item is kind else []
    return inputs + [value for name, value in step.flags.items() if command.flags[name].item is kind]


def _every(step: Step) -> Any:
    declared = step.command.declares.reviews
    return step.flags.get("every", step.command.flags["every"].default) if declared else None


def _holdings_source(steps: list[Step]) -> Source:
    """The last stage that makes holdings or, failing that, the file of holdings that an index reads."""
    makers = [step for step in steps if step.command.result_type is Holdings]
    if not makers:
        files = [step.inputs[0] for step in steps if step.command.declares.publishes]
        if not files:
            raise UsageError(
                "the recipe must make holdings, with select, pick, track, optimize, baseline or weigh, "
                "or give a file of holdings to `index`"
            )
        return files[-1]
    used = {step.number for step in leading_to(makers[-1:], steps)}
    # A control often comes after the strategy, and must not be traded in its place.
    others = [step for step in makers if step.number not in used and not step.command.declares.fetches]
    if makers[-1] is not steps[-1] and others:
        raise UsageError(
            f"stages {others[0].number + 1} and {makers[-1].number + 1} make separate holdings; "
            "keep only those to trade, or end the recipe with them"
        )
    return Reference(makers[-1].number)


class Plan:
    """The stages that lead to the holdings. Reading them imports them all, which takes seconds."""

    def __init__(self, recipe: Recipe) -> None:
        self.all_steps = steps = recipe.steps()
        self.holdings = source = _holdings_source(steps)
        self.chain: list[Step] = []  # from the last stage back, through each one's main input
        self.origin_kind = Holdings.kind
        while isinstance(source, Reference):
            step = steps[source.step]
            self.chain.append(step)
            if step.command.declares.fetches or not step.command.input:
                break
            source, self.origin_kind = step.inputs[0], step.command.input.item.kind
        self.origin = source  # what the chain starts from
        self.steps = leading_to(self.chain[:1], steps)
        last = self.chain[0].number if self.chain else 0
        self.index = next((step for step in steps[last:] if step.command.declares.publishes), None)
        for_index = self.index.references() if self.index else set()
        self.fetchers = [
            step
            for step in steps
            if step.command.declares.fetches and (step.number <= last or step.number in for_index)
        ]
        self.every = next(filter(None, map(_every, self.chain)), None)

    def first_given(self, kind: type[Table]) -> Source | None:
        stages = filter(None, (*self.chain, self.index) if kind is Market else (self.index, *self.chain))
        return next((source for step in stages for source in given(step, kind)), None)


@dataclass(frozen=True)
class Routine:
    """What every evening needs. The state keeps it, so that one with no review imports no other stage."""

    fetchers: list[Step]
    index: Step | None  # gives the levels' flags
    market: Source
    delistings: Source | None
    every: Any  # the period between reviews; or None, and the dates of the table below are the reviews
    origin: Source | None
    origin_kind: str
    trades_origin: bool  # that table is the holdings

    @classmethod
    def of(cls, plan: Plan, market: Source | None) -> Self:
        market, delistings = market or plan.first_given(Market), plan.first_given(Delistings)
        if market is None:
            raise UsageError(
                'the recipe reads no market for the levels and orders; add market = "FILE" under [rebalance]'
            )
        origin = None if plan.every else plan.origin
        sources = [market, delistings, origin, *(plan.index.flags.values() if plan.index else ())]
        numbers = {source.step for source in sources if isinstance(source, Reference)}
        # An export that is appended holds only its own day, so it cannot wait for a review.
        daily = [step for step in plan.all_steps if step.number in numbers]
        daily += [step for step in plan.fetchers if step.command.declares.appended_to(step.flags) is not None]
        fetchers, trades_origin = leading_to(daily, plan.all_steps), plan.origin == plan.holdings
        return cls(
            fetchers, plan.index, market, delistings, plan.every, origin, plan.origin_kind, trades_origin
        )

    def stored(self, folder: Path) -> dict[str, Any]:
        def written(source: Source | None) -> Any:
            if isinstance(source, Path):
                return name_in(folder, source)
            return source and [source.step, source.part]

        return {
            "fetchers": [step.number for step in self.fetchers],
            "index": self.index and self.index.number,
            **{name: written(getattr(self, name)) for name in _SOURCES},
            **{name: getattr(self, name) for name in _FACTS},
        }

    @classmethod
    def restored(cls, stored: dict[str, Any], recipe: Recipe, holdings: Path) -> Self:
        """From the same recipe. Its `index` reads the published holdings, in place of the stages left out."""

        def source(written: Any) -> Any:
            return recipe.folder / written if isinstance(written, str) else written and Reference(*written)

        def renumbered(value: Any) -> Any:
            if isinstance(value, tuple):
                return tuple(map(renumbered, value))
            return replace(value, step=numbers[value.step]) if isinstance(value, Reference) else value

        numbers = list(stored["fetchers"])
        stages = [recipe.stages[number] for number in numbers]
        if stored["index"] is not None:
            numbers.append(stored["index"])
            stages.append(recipe.stages[stored["index"]] | {"input": str(holdings.absolute())})
        steps = [
            replace(
                step,
                number=number,
                inputs=renumbered(step.inputs),
                flags={name: renumbered(value) for name, value in step.flags.items()},
            )
            for number, step in zip(numbers, replace(recipe, stages=stages).steps(), strict=True)
        ]
        index = None if stored["index"] is None else replace(steps.pop(), inputs=())
        sources = {name: source(stored[name]) for name in _SOURCES}
        return cls(steps, index, **sources, **{name: stored[name] for name in _FACTS})


def name_in(folder: Path, file: Path) -> str:
    """A file's path from the recipe's folder, so that the two can move together."""
    file = file.absolute()
    return (file.relative_to(folder) if file.is_relative_to(folder) else file).as_posix()
