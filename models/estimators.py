"""Kinds of model as scikit-learn estimators. Their arguments are the settings that their learners declare."""

from inspect import Parameter, Signature, cleandoc
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from pydantic import ValidationError
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from setpoint.common.columns import Columns
from setpoint.models.base import Learner, Samples
from setpoint.models.registry import KINDS
from setpoint.predictor.encoding import Encoder, Scale

_VALIDATION_SHARE, _VALIDATION_PERIODS = 0.15, 3
_MOST_POSITIONAL = 10  # a new trainer's settings would move the later arguments, so those must be named


class Regressor(RegressorMixin, BaseEstimator):
    """Inputs and targets come in their own units. Text columns of a DataFrame are categories."""

    learner: ClassVar[type[Learner]]
    random_state: Any

    def __init_subclass__(cls, kind: str | None = None, **options: Any) -> None:
        """Gives the class a constructor with the kind's settings, whose signature scikit-learn reads."""
        super().__init_subclass__(**options)
        if kind is None:
            return
        cls.learner = KINDS[kind]
        fields = cls.learner.model_fields
        defaults = {"self": Parameter.empty, **{name: fields[name].default for name in fields}, "random_state": None}
        passed = [Parameter.POSITIONAL_OR_KEYWORD] * (1 + _MOST_POSITIONAL) + [Parameter.KEYWORD_ONLY] * len(defaults)
        signature = Signature(
            [Parameter(name, how, default=defaults[name]) for name, how in zip(defaults, passed, strict=False)]
        )

        def __init__(self: Regressor, *args: Any, **kwargs: Any) -> None:
            given = signature.bind(self, *args, **kwargs).arguments
            self.__dict__.update({name: value for name, value in (defaults | given).items() if name != "self"})

        __init__.__signature__ = signature  # type: ignore[attr-defined]
        cls.__init__ = __init__  # type: ignore[method-assign,assignment]
        meanings = {name: fields[name].description for name in fields} | {"random_state": "The seed."}
        arguments = "".join(f"\n    {name}: {meaning}" for name, meaning in meanings.items())
        cls.__doc__ = f"{cleandoc(cls.__doc__ or '')}\n\nArgs (`None` suits the table):{arguments}"

    def fit(self, X: Any, y: Any) -> Self:
        learner = self._checked_learner()
        has_text = isinstance(X, pd.DataFrame) and not all(map(pd.api.types.is_numeric_dtype, X.dtypes))
        self.columns_ = Columns.of(X.rename(columns=str)) if has_text else None
        x, y = validate_data(self, self._coded(X), y, dtype=np.float64, multi_output=True, y_numeric=True)
        self.target_shape_ = y.shape[1:]
        y = np.asarray(y, dtype=float).reshape(len(y), -1)
        self.encoder_ = Encoder.fit(x, self.columns_.categorical if self.columns_ else np.zeros(x.shape[1], bool))
        self.target_scale_ = Scale.standard(y)
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        validation, starts = validation_rows(learner, len(x), rng), np.arange(len(x)) == 0
        learned = learner.learn(Samples(self.encoder_(x), self.target_scale_.apply(y), validation, starts), rng)
        self.core_, self.loss_curve_, self.validation_curve_ = learned.core, learned.curve, learned.validation_curve
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "core_")
        x = validate_data(self, self._coded(X), dtype=np.float64, reset=False)
        return self.target_scale_.undo(self.core_.predict(self.encoder_(x))).reshape(len(x), *self.target_shape_)

    def _checked_learner(self) -> Learner:
        try:
            return self.learner(**{name: getattr(self, name) for name in self.learner.model_fields})
        except ValidationError as error:
            problem = error.errors()[0]
            demand = problem["msg"].replace("Input should", "must")
            raise ValueError(f"{problem['loc'][0]} {demand}, not {problem['input']!r}.") from None

    def _coded(self, X: Any) -> Any:
        return pd.DataFrame(self.columns_.raw(X), columns=self.columns_.sources) if self.columns_ else X

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def validation_rows(learner: Learner, rows: int, rng: np.random.Generator) -> np.ndarray:
    """A mask. A recurrent model gets periods of time: a lone row between two fitted ones would tell nothing."""
    share = _VALIDATION_SHARE if learner.takes_validation_rows(rows) else 0
    if not learner.recurrent:
        return rng.permutation(rows) < share * rows
    return (np.arange(rows) * _VALIDATION_PERIODS / rows + rng.random()) % 1 < share if share else np.zeros(rows, bool)


class MLP(Regressor, kind="mlp"):
    """A feed-forward network with a linear output."""


class NARX(Regressor, kind="narx"):
    """A linear block plus one hidden layer, on lagged inputs and its own past outputs, trained on its free run.

    It depends on row order: rows must be evenly spaced in time, oldest first, in `predict` as in `fit`. `predict` uses
    no measured output, and starts from the steady state of its first row.
    """


class RBF(Regressor, kind="rbf"):
    """Gaussian nodes, added one at a time, with a linear output."""
