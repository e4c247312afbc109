"""The `model` section. The settings of kinds and trainers are declared in `setpoint.models`, and only gathered here."""

from typing import Annotated, Any, Literal, Self, get_args, get_origin

from pydantic import Field, model_validator
from pydantic.fields import FieldInfo

from setpoint.common.wording import quoted
from setpoint.models.base import Learner
from setpoint.models.registry import KINDS
from setpoint.models.settings import HistorySettings, declarations, with_fields
from setpoint.study.section import Duration, Section, Several, Word

_DEFAULT_KIND = "mlp"  # what `auto` means beside a search, or beside a setting of one kind


class _Delivery(Section):
    kind: Word[Literal[("auto", *KINDS)]] = "auto"  # type: ignore[valid-type]
    label: str | None = None
    """Its name on the leaderboard."""
    effort: Word[Literal["quick", "normal", "thorough"]] = "normal"
    """How many models `auto` tries, and how large they are."""
    members: int = Field(5, ge=1, le=100)
    """How many models are trained, each from its own start and with its own rows left out, and averaged."""
    gains: dict[str, dict[str, Word[Literal["positive", "negative"]]]] | None = None
    """Signs that you know, as {input: {target: negative}}. They hold in the model, unless the data contradict them."""


class _Preparation(Section):
    scale: Word[Literal["standard", "min-max"]] = "standard"
    fill: Word[Literal["median", "linear", "network"]] = "median"
    """How a missing input is filled: by its median, or from the others, linearly or by an auto-associative network."""
    outliers: float | None = Field(None, ge=2)
    """Do not fit rows with a value more than this many robust standard deviations from its median."""
    season: Duration | None = None
    """A period, such as 24h. Each target's seasonal component becomes an input."""
    unskew: Word[Literal["none", "inputs", "all"]] = "none"
    """Draw in the long tails of skewed inputs, or of the targets too."""
    proportion: bool = False
    """The targets flatten toward both ends of their range, as yields do. They are fitted through an arcsine."""
    rows: int | None = Field(None, ge=10)
    """The most rows that one member fits; each draws its own."""
    screen: bool = False
    """Leave out the numeric inputs that show no effect on a target in the same row."""
    average_repeats: bool = False
    """Fit rows with identical inputs as one, with their mean target."""
    pca: float | None = Field(None, gt=0, le=1)
    """Replace the inputs by the principal components that hold this share of their variance."""


def _study_key(declared: list[FieldInfo]) -> tuple[Any, None]:
    """One key for all kinds that have a setting. It may be left out, and is read as leniently as the other keys."""
    allowed: Any = declared[0].annotation
    if get_origin(allowed) is Literal:
        allowed = Word[Literal[tuple(word for each in declared for word in get_args(each.annotation))]]  # type: ignore[misc,valid-type]
    elif get_origin(allowed) is tuple:
        allowed = Several[get_args(allowed)[0]]  # type: ignore[misc,valid-type]
    meaning = " ".join(dict.fromkeys(each.description for each in declared if each.description))
    return Annotated[allowed | None, Field(description=meaning), *declared[0].metadata], None


_KEYS = {name: _study_key(declared) for name, declared in declarations(KINDS.values()).items()}
_OfKinds: Any = with_fields(Section, _KEYS)
PREPARATION, HISTORY = set(_Preparation.model_fields), set(HistorySettings.model_fields)


class Model(_Preparation, _OfKinds, _Delivery):  # the last base's keys come first
    """One model. A setting that is left out takes a default that suits the table."""

    @property
    def is_open(self) -> bool:
        """Whether the choice of models is left to setpoint."""
        chosen = {name for name, value in self.settings.items() if value != "auto"}
        return self.kind == "auto" and not chosen - PREPARATION - {"refine"}

    @property
    def estimator(self) -> str:
        """The name of the kind that is fitted."""
        return _DEFAULT_KIND if self.kind == "auto" else self.kind

    @property
    def learner(self) -> Learner:
        kind = KINDS[self.estimator]
        return kind(**self.model_dump(include=set(kind.model_fields), exclude_none=True))

    @property
    def recurrent(self) -> bool:
        return KINDS[self.estimator].recurrent

    @property
    def settings(self) -> dict[str, Any]:
        """All that decides how one member is fitted, where it is not the default."""
        return self.model_dump(exclude=set(_Delivery.model_fields), exclude_defaults=True)

    def changed(self, **settings: Any) -> "Model":
        return Model(**self.model_dump(exclude_unset=True) | settings)

    @model_validator(mode="after")
    def _suits_its_kind(self) -> Self:
        own, given = KINDS[self.estimator].model_fields, self.settings
        if foreign := given.keys() - PREPARATION - HISTORY - own.keys():
            raise ValueError(f"a model of kind '{self.kind}' has no setting {quoted(sorted(foreign))}")
        for name in given.keys() & own.keys():
            if get_origin(allowed := own[name].annotation) is Literal and given[name] not in get_args(allowed):
                words = quoted(get_args(allowed), most=20)
                raise ValueError(f"a model of kind '{self.kind}' takes one of the {name}s {words}")
        self.learner.for_study()
        if self.recurrent and self.average_repeats:
            raise ValueError("a dynamic model needs every row in its place, so it cannot average repeats")
        return self
