"""Categories in a traced formula. They are codes in the graph, so a comparison is a look-up in a table of answers."""

import operator
from collections.abc import Callable
from functools import partialmethod
from typing import Any

import numpy as np

from setpoint.common.tracing import Traced


class TextTable:
    """An array of text, to be indexed with traced codes."""

    def __init__(self, levels: np.ndarray) -> None:
        self.levels = levels

    def __getitem__(self, codes: Any) -> "Text":
        return Text(self.levels, codes)


class Text(Traced):
    dtype = np.dtype(object)
    __array_ufunc__ = None

    def __init__(self, levels: np.ndarray, codes: Any) -> None:
        self.levels, self.codes = levels, codes % len(levels)  # an unseen category is -1

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise TypeError("text can only be compared")

    def _compare(self, compare: Callable[[Any, Any], Any], other: Any) -> Any:
        if isinstance(other, Text):
            answers = compare(self.levels[:, None], other.levels)
            return np.asarray(answers.ravel(), like=self.codes)[self.codes * len(other.levels) + other.codes]
        return np.asarray(compare(self.levels, other), like=self.codes)[self.codes]

    __lt__, __le__ = partialmethod(_compare, operator.lt), partialmethod(_compare, operator.le)
    __gt__, __ge__ = partialmethod(_compare, operator.gt), partialmethod(_compare, operator.ge)
    __eq__, __ne__ = partialmethod(_compare, operator.eq), partialmethod(_compare, operator.ne)  # type: ignore[assignment]
