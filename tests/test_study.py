import json

import jsonschema
import pytest
import yaml

from setpoint.common.errors import InputError
from setpoint.common.formula import formula
from setpoint.examples import catalog
from setpoint.study.loading import load_study
from setpoint.study.schema import Study

LEAST = "data: {path: t.csv, targets: [y]}\n"


def load(tmp_path, text, *overrides):
    (tmp_path / "plant.yaml").write_text(text, encoding="utf-8")
    return load_study(tmp_path / "plant.yaml", overrides)


def test_defaults_and_overrides(tmp_path):
    study = load(tmp_path, LEAST, "model.hidden=[3, 4]", "model.learning_rate=1e-3", "seed=7")
    assert (study.name, study.seed, study.model.hidden, study.model.learning_rate) == ("plant", 7, (3, 4), 0.001)
    assert study.folder == tmp_path


def test_names_that_yaml_would_take_for_something_else(tmp_path):
    study = load(tmp_path, "data: {path: t.csv, targets: NO, inputs: [on, 010, 2024-01-01, 7, 1:30]}")
    assert (study.data.targets, study.data.inputs) == (("NO",), ("on", "010", "2024-01-01", "7", "1:30"))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (LEAST + "optimise: {}", "Did you mean 'optimize'"),
        ("data: {path: t.csv, target: y}", "data: unknown key 'target'. Did you mean 'targets'"),
        ("data: {path: t.csv}", "data.targets: this is required"),
        (LEAST + "seed: 1\nseed: 2", "line 3: the key 'seed' appears twice"),
        (LEAST + "model: {kind: linear, hidden: 3}", "no setting 'hidden'"),
        (LEAST + "search: {space: {hiden: [3]}}", "Did you mean 'hidden'"),
        (LEAST + "optimize: {decisions: {a: [3, 1]}, objectives: {y: max}}", "3 is above"),
        (LEAST + "optimize: {decisions: {a: auto}, objectives: {y: max}, population: 100001}", "100000"),
        (LEAST + "optimize: {decisions: {a: auto}, objectives: {y: {goal: max, veto: 1, preference: 2}}}", "must rise"),
        ("data: {path: t.csv, targets: [y], keep: a.b}", "data.keep: Formula"),
        ("data: [", "line 1"),
        ("just words", "not a study file"),
        ("a: &a [*a, *a]", "limit of 1 MB"),
        ("#" * 1_000_001, "at most 1 MB"),
    ],
    ids=lambda text: text[-30:],
)
def test_mistakes_are_named(tmp_path, text, said):
    with pytest.raises(InputError) as refusal:
        load(tmp_path, text)
    assert said in str(refusal.value)


def test_a_study_object_survives_overrides(tmp_path):
    study = load_study(catalog.write("catalyst", tmp_path)[0])
    assert load_study(study, ["seed=0"]) == study


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(json.dumps(Study.model_json_schema()))
    kind = jsonschema.validators.validator_for(schema)
    kind.check_schema(schema)
    return kind(schema)


@pytest.mark.parametrize("name", catalog.NAMES)
def test_the_json_schema_accepts_the_examples_and_refuses_a_misspelling(validator, name, tmp_path):
    document = yaml.safe_load(catalog.write(name, tmp_path)[0].read_text(encoding="utf-8"))
    validator.validate(document)
    assert not validator.is_valid(document | {"modle": {}})


def test_the_catalyst_studies_reproduce_the_published_productivity_and_cost(tmp_path):
    vanadium, platinum = (load_study(path).optimize.objectives for path in catalog.write("catalyst", tmp_path)[:2])

    def value(objectives, name, **values):
        return formula(objectives[name].formula)(values)

    assert value(vanadium, "productivity", SO2=10, X=86.3, WV=0.02) == pytest.approx(0.1925, abs=5e-5)
    assert value(vanadium, "cost", V=3.8, K=18) == pytest.approx(162.5)
    assert value(platinum, "productivity", SO2=10, X=90, WV=0.003) == pytest.approx(1.338, abs=5e-4)
    assert value(platinum, "cost", Pt=0.92) == pytest.approx(294, abs=0.5)
