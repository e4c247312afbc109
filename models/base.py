"""What every model learns from and gives back, and the scikit-learn contract. A model supplies only `learn`."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from setpoint.common.columns import Columns
from setpoint.common.storage import stored
from setpoint.predictor.encoding import Encoder, Scale

HELD_SHARE = 0.15
FEWEST_TO_HOLD = 100  # below this, held rows are too few to tell when to stop, and too dear to give up


@dataclass(frozen=True)
class Samples:
    """Prepared rows: scaled to about unit spread, with categories spread over 0/1 columns."""

    x: np.ndarray  # (rows, features), finite
    y: np.ndarray  # (rows, targets); NaN where a target was not measured, which adds nothing to any loss
    held: np.ndarray  # (rows,) True where a row is not fitted and only tells when to stop; may be all False
    starts: np.ndarray  # (rows,) True where a row does not follow the one before; only dynamic models read it
    blocks: np.ndarray | None = None  # (rows,) labels that keep times and groups together, for a model's own validation
    groups: np.ndarray | None = None  # (rows,) whole numbers from 0, where the study declares groups


@stored
@dataclass(frozen=True)
class Learned:
    core: Any  # a `@stored` dataclass from `setpoint.predictor`, with `predict(x) -> (rows, targets)`
    curve: np.ndarray = field(default_factory=lambda: np.empty(0))  # mean squared error of the fitted rows, by epoch
    held_curve: np.ndarray = field(default_factory=lambda: np.empty(0))  # the same for the held rows
    found: dict[str, Any] = field(default_factory=dict)  # what it settled on by itself, such as nodes or lags


class DivergedError(ArithmeticError):
    """Training overflowed. The settings are at fault, not the data."""


class Regressor(RegressorMixin, BaseEstimator):
    """Inputs and targets come in their own units. Text columns of a DataFrame are categories."""

    def learn(self, samples: Samples, rng: np.random.Generator) -> Learned:
        raise NotImplementedError

    def fit(self, X: Any, y: Any) -> Self:
        has_text = isinstance(X, pd.DataFrame) and not all(map(pd.api.types.is_numeric_dtype, X.dtypes))
        self.columns_ = Columns.of(X.rename(columns=str)) if has_text else None
        x, y = validate_data(self, self._coded(X), y, dtype=np.float64, multi_output=True, y_numeric=True)
        self.target_shape_ = y.shape[1:]
        y = np.asarray(y, dtype=float).reshape(len(y), -1)
        self.encoder_ = Encoder.fit(x, self.columns_.categorical if self.columns_ else np.zeros(x.shape[1], bool))
        self.target_scale_ = Scale.standard(y)
        rng = np.random.default_rng(check_random_state(getattr(self, "random_state", 0)).randint(2**31))
        samples = Samples(self.encoder_(x), self.target_scale_.apply(y), self._held(len(x), rng), _one_run(len(x)))
        learned = self.learn(samples, rng)
        self.core_, self.loss_curve_, self.validation_curve_ = learned.core, learned.curve, learned.held_curve
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "core_")
        x = validate_data(self, self._coded(X), dtype=np.float64, reset=False)
        return self.target_scale_.undo(self.core_.predict(self.encoder_(x))).reshape(len(x), *self.target_shape_)

    def holds_rows(self, rows: int) -> bool:
        """Whether, given so many rows, it keeps some aside to tell when to stop."""
        return getattr(self, "early_stopping", False) and rows >= FEWEST_TO_HOLD

    def _held(self, rows: int, rng: np.random.Generator) -> np.ndarray:
        return rng.permutation(rows) < (HELD_SHARE * rows if self.holds_rows(rows) else 0)

    def _coded(self, X: Any) -> Any:
        return pd.DataFrame(self.columns_.raw(X), columns=self.columns_.sources) if self.columns_ else X

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def _one_run(rows: int) -> np.ndarray:
    return np.arange(rows) == 0
