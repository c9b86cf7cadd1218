"""The models that `score` fits side by side, and their arrays in one saved fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mftools.arrays import Floats, row_blocks
from mftools.messages import log
from mftools.scoring.importance import SAMPLE_ROWS, importance
from mftools.scoring.inputs import Inputs
from mftools.scoring.schedule import Window
from mftools.scoring.training import Learner, Training
from mftools.scoring.walk_forward import Arrays
from mftools.tables import Summary

_SCORED_ROWS = 12_288  # whole tiles
_LEVELS = ("factor", "class")


def _own(fit: Arrays, model: str) -> dict[str, Any]:
    return {name.partition(".")[2]: array for name, array in fit.items() if name.startswith(f"{model}.")}


@dataclass(frozen=True)
class Models:
    """In a fit, each array's name starts with its model's: kernel.weights.

    `classes` gives each factor's class, in the order of the panel's columns.
    """

    learners: Mapping[str, Learner]
    classes: Mapping[str, str]

    @property
    def factors(self) -> list[str]:
        return list(self.classes)

    def settings(self) -> dict[str, Any]:
        shared = {"factors": self.factors, "by": sorted(self.learners)}
        return shared | {
            key: value for each in self.learners.values() for key, value in each.settings().items()
        }

    def arrays(self) -> list[str]:
        shared = ("rank_ic", "weight", *(f"{level}_importance" for level in _LEVELS))
        return [
            f"{model}.{name}" for model, each in self.learners.items() for name in (*each.arrays, *shared)
        ]

    def _groups(self, level: str) -> Sequence[str]:
        return self.factors if level == "factor" else list(self.classes.values())

    def fit(self, training: Training, train_end: np.datetime64, seed: int) -> Arrays:
        arrays: dict[str, Any] = {}
        notes, sample = [], training.sample(SAMPLE_ROWS, [seed])
        for model, learner in self.learners.items():
            own = learner.fit(training, seed)
            predict = learner.predictor(own)
            own |= {
                f"{level}_importance": importance(predict, sample, self._groups(level)) for level in _LEVELS
            }
            arrays |= {f"{model}.{name}": array for name, array in own.items()}
            notes.append(f"{model} {np.count_nonzero(own['weight'])} of {len(own['weight'])}")
        log.info(
            "%s: %s rows; settings averaged: %s", train_end, f"{len(training.final):,}", ", ".join(notes)
        )
        return arrays

    def scores(self, model: str, inputs: Inputs, window: Window, fit: Arrays) -> Floats:
        scores = np.empty(len(window.scored))
        predict = self.learners[model].predictor(_own(fit, model))
        for chunk in row_blocks(len(scores), _SCORED_ROWS):
            scores[chunk] = predict(inputs[window.scored[chunk]])
        return scores

    def candidates(self, window: Window, fit: Arrays) -> list[Summary]:
        """Each setting that was tried, with its held-out rank IC and its weight in the average."""
        tables = []
        for model, learner in self.learners.items():
            own = _own(fit, model)
            verdicts = {name: own[name] for name in ("rank_ic", "weight")}
            tables.append(
                Summary({"train_end": window.train_end, "model": model} | verdicts | learner.candidates(own))
            )
        return tables

    def importance(self, window: Window, fit: Arrays) -> list[Summary]:
        """The most important first."""
        tables = []
        for model in self.learners:
            for level in _LEVELS:
                names, firsts = np.unique(self._groups(level), return_index=True)
                shares = fit[f"{model}.{level}_importance"][firsts]
                keys = {"train_end": window.train_end, "model": model, "level": level}
                table = Summary(keys | {"name": names, "importance": shares})
                tables.append(table.take(np.argsort(-shares, kind="stable")))
        return tables
