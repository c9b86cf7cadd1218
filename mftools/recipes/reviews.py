"""A recipe's holdings as of one day: the dates are supplied, the future is cut off, and fits are reused."""

import hashlib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from mftools.errors import UsageError
from mftools.recipes.recipe import Reference, Step, in_stage
from mftools.recipes.session import Session
from mftools.recipes.state import State
from mftools.tables import Cloud, Holdings, Market, Model, Panel, Table
from mftools.tables.periods import period_ends


class Pipeline(Session):
    """The stages up to the last holdings. An `index` after them gives the levels' flags."""

    def __init__(self, steps: list[Step]) -> None:
        super().__init__()
        makers = [step for step in steps if step.command.result_type is Holdings]
        if not makers:
            raise UsageError("the recipe must make holdings, with select, pick, track, baseline or weigh")
        self.steps = steps[: makers[-1].number + 1]
        self.index = next((step for step in steps[len(self.steps) :] if step.command.name == "index"), None)
        self.known: tuple[np.datetime64, dict[str, Any]] | None = None
        self.cut: dict[Market, Market] = {}
        chain = [self.steps[-1]]
        while chain[-1].inputs and isinstance(source := chain[-1].inputs[0], Reference):
            chain.append(steps[source.step])
        self.dating = next((step for step in chain if "every" in step.command.flags), None)
        self.market_source = self._market_source([*chain, *filter(None, [self.index])])

    @staticmethod
    def _market_source(steps: list[Step]) -> Path | Reference:
        for step in steps:
            if step.command.input and step.command.input.item is Market:
                return step.inputs[0]
            if "market" in step.flags:
                return step.flags["market"]
        raise UsageError("the recipe reads no market, so there are no prices for the levels and orders")

    def prepare(self, write: bool) -> Market:
        """Run the stages that only fetch data, and return the market, future and all."""
        for step in self.steps:
            if step.command.name.startswith("ingest") or step.command.writes_folder:
                self.run(step, write=write)
        return self.market()

    def market(self) -> Market:
        source = self.market_source
        return self.read(source, Market) if isinstance(source, Path) else self.resolve(source)

    def know_only(self, as_of: np.datetime64, calendar: dict[str, Any]) -> None:
        """Cut every market off. The other inputs carry dates, which the stages never read past."""
        self.known = (as_of, calendar)

    def _as_known(self, table: Any) -> Any:
        if self.known is None or not isinstance(table, Market):
            return table
        if table not in self.cut:
            self.cut[table] = table.until(self.known[0]).with_meta(**self.known[1])
        return self.cut[table]

    def read(self, path: Path, kind: type[Table]) -> Any:
        return self._as_known(super().read(path, kind))

    def resolve(self, value: Any) -> Any:
        resolved = super().resolve(value)
        return self._as_known(resolved) if isinstance(value, Reference) else resolved


@dataclass(frozen=True)
class Review:
    """New holdings, if a review was due, and the fits behind them by the name that they are stored under."""

    holdings: Holdings | None = None
    models: dict[str, Table] = field(default_factory=dict)


def _model_name(steps: list[Step]) -> str:
    """Named by every flag that leads to the fit, so that an edited recipe does not get an old one."""
    flags = [
        (
            step.command.name,
            sorted((n, v) for n, v in step.flags.items() if not step.command.flags[n].takes_file),
        )
        for step in steps
    ]
    return f"models/{steps[-1].command.name}-{hashlib.sha256(repr(flags).encode()).hexdigest()[:12]}"


def _first_due(pipeline: Pipeline, last_review: np.datetime64 | None) -> np.datetime64 | None:
    """The first review to compute: the next after the last one stored or, at the start, the latest."""
    assert pipeline.dating
    market = pipeline.market()
    every = pipeline.dating.flags.get("every", pipeline.dating.command.flags["every"].default)
    reviews = market.days[period_ends(market, every)[0]]
    if last_review is None:
        return reviews[-1] if len(reviews) else market.days[0]  # the stage then says what is lacking
    return next(iter(reviews[reviews > last_review]), None)


def review(pipeline: Pipeline, state: State | None, next_session: np.datetime64) -> Review:
    market = pipeline.market()
    published = state.table("holdings", Holdings) if state else None
    last_review = published["date"].max() if published else None
    first = _first_due(pipeline, last_review) if pipeline.dating else None
    if pipeline.dating and first is None:
        return Review()
    models = {}
    for step in [step for step in pipeline.steps if step.number not in pipeline.results]:
        flags, inputs, accepted = dict(step.flags), step.inputs, step.command.flags
        if "every" in accepted:
            flags["end"] = str(next_session)
        # A panel's start is where its training history begins, so that one stays.
        if step is pipeline.dating and step.command.result_type is not Panel:
            flags["start"] = str(np.append(market.days, next_session)[market.day_of(first) + 1])
        if "incumbents" in accepted:
            flags |= {"incumbents": published} if published else {}
            with in_stage(step.number, step.command.name):
                source = pipeline.resolve(inputs[0])
            if isinstance(source, Panel | Cloud) and first is not None:
                inputs = (source.take(source["date"] >= first),)  # type: ignore[assignment]
        name = _model_name(pipeline.steps[: step.number + 1])
        if "model" in accepted and "model" not in flags and state and state.has(name):
            flags["model"] = state.table(name, Model)
        result = pipeline.run(replace(step, flags=flags, inputs=inputs), write=False)
        if "model" in accepted:
            models[name] = result.parts["model"]
    holdings: Holdings = pipeline.results[pipeline.steps[-1].number]
    holdings = holdings.take(holdings["date"] <= market.days[-1])
    if len(holdings):
        latest = holdings["date"] == holdings["date"].max()
        holdings = holdings.take(latest if last_review is None else holdings["date"] > last_review)
    return Review(
        Holdings(holdings.columns, holdings.meta | {"until": None}) if len(holdings) else None, models
    )
