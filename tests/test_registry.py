"""A setting is declared once, and a kind or a trainer is added with one file and a line or two."""

import inspect
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Literal, get_args, get_origin

import numpy as np
import pytest
from sklearn.base import clone

from setpoint.models import MLP, NARX, RBF
from setpoint.models.registry import KINDS
from setpoint.models.settings import declarations
from setpoint.models.trainers.registry import TRAINERS
from setpoint.study.model import Model

ROOT = Path(__file__).parents[1]
RELEASED_ORDER = """kind label effort members gains hidden activation trainer epochs batch_size learning_rate momentum
weight_decay early_stopping patience population refine alpha beta gamma step lags dead_time memory output_lags states
steps nodes degree neighbours trees scale fill outliers season unskew rows screen average_repeats pca"""


def test_the_keys_keep_the_order_that_labels_show():
    released = RELEASED_ORDER.split()
    assert [name for name in Model.model_fields if name in released] == released


@pytest.mark.parametrize("registry", [KINDS, TRAINERS], ids=["kinds", "trainers"])
def test_settings_of_one_name_agree_since_they_share_a_key(registry):
    for name, (first, *others) in declarations(registry.values()).items():
        assert any(each.description for each in (first, *others)), f"{name} has no docstring"
        for other in others:
            assert other.metadata == first.metadata, name
            assert registry is KINDS or (other.default, other.annotation) == (first.default, first.annotation), name
            if get_origin(first.annotation) is not Literal:
                assert set(get_args(other.annotation | None)) == set(get_args(first.annotation | None)), name


def test_a_study_and_an_estimator_refuse_the_same_value():
    with pytest.raises(ValueError, match="less than or equal to 500"):
        Model(kind="rbf", nodes=501)
    with pytest.raises(ValueError, match=r"^nodes must be less than or equal to 500, not 501"):
        RBF(nodes=501).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"kind": "rbf", "trainer": "adam"}, "takes one of the trainers"),
        ({"kind": "narx", "trainer": "ols"}, "takes one of the trainers"),
        ({"trainer": "genetic", "alpha": 1}, "the trainer 'genetic' has no setting 'alpha'"),
        ({"kind": "forest", "degree": 2}, "kind 'forest' has no setting 'degree'"),
    ],
)
def test_another_kinds_or_trainers_setting_is_refused(settings, said):
    with pytest.raises(ValueError, match=said):
        Model(**settings)


def test_estimators_have_real_signatures():
    assert list(inspect.signature(RBF).parameters)[:4] == ["trainer", "nodes", "population", "epochs"]
    assert (MLP().hidden, clone(NARX(lags=3)).get_params()["lags"], NARX().hidden) == ((16, 16), 3, (5,))
    assert "alpha: Firefly: the size of the random step." in MLP.__doc__
    with pytest.raises(TypeError, match="hiden"):
        MLP(hiden=(3,))


def test_numpy_values_serve_as_settings():
    x = np.linspace(0, 1, 20)[:, None]
    fitted = MLP(np.array([3, 2]), epochs=np.int64(2), weight_decay=np.float32(1), refine=np.True_).fit(x, x[:, 0])
    assert fitted.core_.sizes == (1, 3, 2, 1)


NEW_KIND = '''
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from setpoint.common.storage import stored
from setpoint.models.base import Learned, Learner, Samples
from setpoint.models.linear import ridge


@stored
@dataclass(frozen=True)
class RandomLayer:
    projection: np.ndarray
    weights: np.ndarray
    intercept: np.ndarray

    def predict(self, x: np.ndarray) -> np.ndarray:
        return np.tanh(x @ self.projection) @ self.weights + self.intercept


class ExtremeLearningMachine(Learner):
    projections: int = Field(50, ge=1, le=900)
    """How many random nodes it has."""

    def learn(self, samples: Samples, rng: np.random.Generator) -> Learned:
        projection = rng.normal(0, 0.5, (samples.x.shape[1], self.projections))
        return Learned(RandomLayer(projection, *ridge(samples, lambda x: np.tanh(x @ projection))))
'''
NEW_POPULATION_TRAINER = '''
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from setpoint.models.trainers.population import PopulationTrainer


@dataclass(frozen=True)
class EvolutionStrategy:
    sigma: float

    def start(self, population, box):
        return population

    def propose(self, state, box, elapsed, rng):
        return state.x[0] + rng.normal(0, self.sigma, state.x.shape), np.full(len(state), np.inf)

    def update(self, state, candidates, box):
        return state.joined(candidates).best(len(state))


class StrategyTrainer(PopulationTrainer):
    sigma: float = Field(0.1, gt=0, le=900)
    """The size of a mutation."""

    def method(self):
        return EvolutionStrategy(self.sigma)
'''
NEW_TRAINER = '''
import numpy as np
from pydantic import Field

from setpoint.models.trainers.base import Trainer
from setpoint.models.trainers.loop import Progress, run_epochs


class SignDescent(Trainer):
    stride: float = Field(0.01, gt=0, le=900)
    """How far each weight moves in a step."""

    def train(self, problem, rng):
        squares, weights = problem.least_squares()

        def advance(allowed):
            nonlocal weights
            weights = weights - self.stride * np.sign(squares.normal_equations(weights)[1])
            validation = [squares.validation_loss(weights)] if squares.validation_loss else []
            return Progress(weights, np.array([squares.loss(weights)]), np.array(validation))

        return run_epochs(advance, self.epochs or 100, self.patience or 20)
'''
NEW_FILES = {"elm.py": NEW_KIND, "trainers/strategy.py": NEW_POPULATION_TRAINER, "trainers/sign.py": NEW_TRAINER}
NEW_LINES = [
    ("models/registry.py", '"elm": "elm:ExtremeLearningMachine",'),
    ("common/storage.py", '"RandomLayer": "models.elm.RandomLayer",'),
    ("models/trainers/registry.py", '"strategy": "strategy:StrategyTrainer",'),
    ("models/trainers/registry.py", '"sign": "sign:SignDescent",'),
]
USE = """
from pathlib import Path

import numpy as np
import pytest
from support import model, reactor, tank

import setpoint
from setpoint.common import storage
from setpoint.models import MLP, NARX
from setpoint.study.model import Model

assert Path(setpoint.__file__).resolve().parents[1] == Path.cwd().resolve()
keys = setpoint.Study.model_json_schema()["$defs"]["Model"]["properties"]
owners = {"projections": {"kind": "elm"}, "sigma": {"trainer": "strategy"}, "stride": {"trainer": "sign"}}
for name, owner in owners.items():
    assert keys[name]["description"] and keys[name]["anyOf"][0]["maximum"] == 900
    with pytest.raises(ValueError, match="900"):
        Model(**owner, **{name: 901})
    with pytest.raises(ValueError, match=f"has no setting '{name}'"):
        Model(**{name: 1})

rows, settings = reactor(120), {"kind": "elm", "projections": 17, "members": 1}
predictor = model(rows, {"targets": ["yield"]}, model=settings, search={"folds": 2}).predictor
storage.save(predictor, Path("saved"))
loaded = storage.load(Path("saved"))
assert loaded.blend.members[0].core.projection.shape[1] == 17
assert loaded.predict(rows).equals(predictor.predict(rows))

rows = tank(200)
x, y = rows[["valve", "feed"]], rows["level"]
for trainer, name in (("strategy", "sigma"), ("sign", "stride")):
    for network in (MLP, NARX):
        fits = [network((3,), trainer=trainer, epochs=40, refine=False, random_state=0) for _ in range(2)]
        idle, moving = (fit.set_params(**{name: size}).fit(x, y).loss_curve_ for fit, size in zip(fits, (1e-9, 0.03)))
        assert moving[-1] < 0.9 * idle[-1], (trainer, network)
    settings = {"trainer": trainer, name: 0.03, "hidden": 3, "epochs": 5, "members": 1}
    assert np.isfinite(model(rows, {"targets": ["level"]}, model=settings).predictor.predict(rows)["level"]).all()
"""


@pytest.mark.slow
def test_a_kind_and_two_trainers_are_added_to_a_copy_of_the_package(tmp_path):
    package, linked = tmp_path / "setpoint", ("models", "flows", "tasks", "expectations")
    shutil.copytree(ROOT / "setpoint", package, ignore=shutil.ignore_patterns(*linked))
    for folder in linked:
        shutil.copytree(ROOT / folder, package / folder)
    for name, text in NEW_FILES.items():
        (package / "models" / name).write_text(text, encoding="utf-8")
    for name, line in NEW_LINES:
        before, _, table = (package / name).read_text(encoding="utf-8").partition("CLASSES = {")
        (package / name).write_text(before + "CLASSES = {" + table.replace("\n}", f"\n    {line}\n}}", 1), "utf-8")
    environment = os.environ | {"PYTHONPATH": str(ROOT / "tests")}
    subprocess.run([sys.executable, "-c", USE], cwd=tmp_path, env=environment, check=True)
