"""The `model` section: one model's kind, preparation and settings."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from setpoint.common.wording import quoted
from setpoint.study.section import Duration, Section, Several, Word

_GRADIENT = {"batch_size", "learning_rate", "momentum"}
_POPULATION = {"population", "refine"}
# The settings that only some trainers have. `refine` is allowed throughout, for searches over the trainer.
TRAINER_SETTINGS: dict[str, set[str]] = {
    "auto": _GRADIENT,
    "lm": set(),
    "adam": _GRADIENT,
    "nadam": _GRADIENT,
    "momentum": _GRADIENT,
    "genetic": _POPULATION,
    "firefly": _POPULATION | {"alpha", "beta", "gamma", "step"},
    "immune": _POPULATION,
    "ant-colony": _POPULATION,
}
RBF_TRAINERS = ("auto", "immune", "ols", "k-means")
_OF_TRAINERS = set().union(*TRAINER_SETTINGS.values())
_NETWORK = {"hidden", "activation", "trainer", "epochs", "weight_decay", "early_stopping", "patience"} | _OF_TRAINERS
# What each kind's estimator takes. The other settings apply to every kind.
OWN_SETTINGS: dict[str, set[str]] = {
    "mlp": _NETWORK,
    "narx": _NETWORK | {"lags", "output_lags", "dead_time", "memory"},
    "rbf": {"trainer", "nodes", "population", "epochs", "refine", "early_stopping"},
    "mean": set(),
    "linear": set(),
    "ridge": set(),
    "polynomial": {"degree"},
    "logistic": set(),
    "neighbours": {"neighbours"},
    "forest": {"trees"},
    "extra-trees": {"trees"},
    "boosting": {"trees"},
    "gaussian-process": set(),
    "recurrent": {"states", "steps", "weight_decay"},
}
PREPARATION = {"scale", "fill", "outliers", "season", "average_repeats", "pca", "unskew", "rows", "screen"}
HISTORY = {"lags", "dead_time", "memory"}


class Model(Section):
    """One model. A setting that is left out takes a default that suits the table."""

    kind: Word[Literal[("auto", *OWN_SETTINGS)]] = "auto"  # type: ignore[valid-type]
    label: str | None = None
    """Its name on the leaderboard."""
    effort: Word[Literal["quick", "normal", "thorough"]] = "normal"
    """How many models `auto` tries, and how large they are."""
    members: int = Field(5, ge=1, le=100)
    """How many models are trained, each from its own start and with its own rows left out, and averaged."""
    gains: dict[str, dict[str, Word[Literal["positive", "negative"]]]] | None = None
    """Signs that you know, as {input: {target: negative}}. They hold in the model, unless the data contradict them."""

    hidden: Several[Annotated[int, Field(ge=1, le=2000)]] | None = None
    """The nodes of each hidden layer."""
    activation: Word[Literal["sigmoid", "tanh", "relu"]] | None = None
    trainer: Word[Literal[(*TRAINER_SETTINGS, "ols", "k-means")]] | None = None  # type: ignore[valid-type]
    epochs: PositiveInt | None = None
    """Passes over the rows; for a population trainer, generations."""
    batch_size: PositiveInt | None = None
    learning_rate: PositiveFloat | None = None
    momentum: float | None = Field(None, ge=0, lt=1)
    weight_decay: NonNegativeFloat | None = None
    early_stopping: bool | None = None
    patience: PositiveInt | None = None
    """Epochs without a gain on the held rows before training stops."""

    population: int | None = Field(None, ge=4, le=100_000)
    refine: bool | None = None
    """False: a population trainer exactly as published, with no least-squares finish."""
    alpha: NonNegativeFloat | None = None
    """Firefly: the size of the random step."""
    beta: float | None = Field(None, ge=0, le=2)
    """Firefly: the attraction at no distance."""
    gamma: NonNegativeFloat | None = None
    """Firefly: how fast the attraction fades with distance."""
    step: Word[Literal["gaussian", "uniform", "levy"]] | None = None

    lags: int | None = Field(None, ge=1, le=500)
    """On ordered rows: how many successive values of each input the model sees."""
    dead_time: Annotated[NonNegativeInt, Field(le=5000)] | None = None
    """On ordered rows: how many rows old the newest of them is."""
    memory: int | None = Field(None, ge=2, le=5000)
    """On ordered rows: the model sees each input smoothed over several lengths, up to about this many rows."""
    output_lags: int | None = Field(None, ge=0, le=50)
    """NARX: how many of its own past outputs it sees."""

    states: int | None = Field(None, ge=1, le=256)
    """Recurrent: how many hidden states it has; rounded up to a multiple of 16."""
    steps: PositiveInt | None = None
    """Recurrent: steps of gradient descent."""

    nodes: int | None = Field(None, ge=1, le=500)
    """RBF: the most Gaussian nodes."""
    degree: int | None = Field(None, ge=1, le=4)
    neighbours: PositiveInt | None = None
    trees: int | None = Field(None, ge=1, le=2000)

    scale: Word[Literal["standard", "min-max"]] = "standard"
    fill: Word[Literal["median", "linear", "network"]] = "median"
    """How a missing input is filled: by its median, or from the others, linearly or by an auto-associative network."""
    outliers: float | None = Field(None, ge=2)
    """Do not fit rows with a value more than this many robust standard deviations from its median."""
    season: Duration | None = None
    """A period, such as 24h. Each target's seasonal component becomes an input."""
    unskew: Word[Literal["none", "inputs", "all"]] = "none"
    """Draw in the long tails of skewed inputs, or of the targets too."""
    rows: int | None = Field(None, ge=10)
    """The most rows that one member fits; each draws its own."""
    screen: bool = False
    """Leave out the numeric inputs that show no effect on a target in the same row."""
    average_repeats: bool = False
    """Fit rows with identical inputs as one, with their mean target."""
    pca: float | None = Field(None, gt=0, le=1)
    """Replace the inputs by the principal components that hold this share of their variance."""

    @property
    def is_open(self) -> bool:
        """Whether the choice of models is left to setpoint."""
        idle = {"refine", "trainer"} if self.trainer == "auto" else {"refine"}
        return self.kind == "auto" and not self.settings.keys() - PREPARATION - idle

    @property
    def recurrent(self) -> bool:
        return self.kind in ("narx", "recurrent")

    @property
    def estimator(self) -> str:
        return "mlp" if self.kind == "auto" else self.kind

    @property
    def own_settings(self) -> dict[str, Any]:
        """What the user set for the estimator itself."""
        own = self.model_dump(include=OWN_SETTINGS[self.estimator], exclude_none=True)
        if own.get("trainer", "auto") == "auto" and own.keys() & _GRADIENT:  # `auto` might take `lm`, which has none
            own["trainer"] = "adam"
        return own

    @property
    def settings(self) -> dict[str, Any]:
        """All that decides how one member is fitted, where it is not the default."""
        return self.model_dump(exclude={"kind", "label", "effort", "members", "gains"}, exclude_defaults=True)

    def changed(self, **settings: Any) -> "Model":
        return Model(**self.model_dump(exclude_unset=True) | settings)

    @model_validator(mode="after")
    def _suits_kind_and_trainer(self) -> Self:
        given = self.settings.keys() - PREPARATION - HISTORY
        if foreign := given - OWN_SETTINGS[self.estimator]:
            raise ValueError(f"a model of kind '{self.kind}' has no setting {quoted(sorted(foreign))}")
        trainer, trainers = self.trainer or "auto", RBF_TRAINERS if self.kind == "rbf" else TRAINER_SETTINGS
        if trainer not in trainers:
            raise ValueError(f"a model of kind '{self.kind}' takes one of the trainers {quoted(trainers, most=20)}")
        if self.kind != "rbf" and (foreign := given & _OF_TRAINERS - TRAINER_SETTINGS[trainer] - {"refine"}):
            raise ValueError(f"the trainer '{trainer}' has no setting {quoted(sorted(foreign))}")
        if self.recurrent and self.average_repeats:
            raise ValueError("a dynamic model needs every row in its place, so it cannot average repeats")
        return self
