"""The manual, held against the product."""

import re
import shlex
from pathlib import Path

import pytest
import yaml
from typer.main import get_command
from typer.testing import CliRunner

import setpoint
from setpoint.cli import app
from setpoint.study.loading import load_study

ROOT = Path(__file__).parents[1]
README, TUTORIAL, COMMANDS_PAGE = ROOT / "README.md", ROOT / "docs/tutorial.md", ROOT / "docs/commands.md"
PAGES = [README, ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
COMMANDS = get_command(app).commands
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.M | re.S)
NEVER_END = ("ui", "schedule", "live")
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def text(page):
    return page.read_text(encoding="utf-8")


def prose(page):
    return BLOCK.sub("", text(page))


def code(page):
    """Each inline span, and each line of a block."""
    lines = [line for _, block in BLOCK.findall(text(page)) for line in block.splitlines()]
    return re.findall(r"`([^`]+)`", prose(page)) + lines


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def options(name):
    return {option for parameter in COMMANDS[name].params for option in parameter.opts if option.startswith("-")}


@every_page
def test_links_and_anchors_resolve(page):
    broken = []
    for link in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT).as_posix()})" not in text(README)] == []


@every_page
def test_documented_commands_functions_and_sources_exist(page):
    for span in code(page):
        if call := re.match(r"(?:uv run )?setpoint ([a-z]+)([^#]*)", span):
            assert call[1] in COMMANDS, span
            assert set(re.findall(r"(?<=[ \[])--?[a-z][\w-]*", call[2])) <= options(call[1]), span
        assert set(re.findall(r"\bsetpoint\.(\w+)\(", span)) <= set(setpoint.__all__), span
        for path in re.findall(r"(?<![\w/])(?:setpoint|flows|tasks|models|tests|benchmarks)/[\w/]+\.py", span):
            assert (ROOT / path).exists(), span
        assert not re.search(r"""(pip|tool) install ["']?setpoint""", span), "that name is on no index"


def test_every_command_option_and_function_is_listed():
    spans = code(COMMANDS_PAGE)
    words = set(re.findall(r"[\w.-]+", " ".join(spans)))
    assert {span.split()[1] for span in spans if span.startswith("setpoint ")} == set(COMMANDS)
    assert {word for word in words if re.match(r"--?\w", word)} == set().union(*map(options, COMMANDS))
    assert {f"setpoint.{name}" for name in setpoint.__all__} <= words


def test_every_result_table_is_listed():
    written = {name for source in (ROOT / "tasks").glob("*.py") for name in re.findall(r'"(\w+\.csv)"', text(source))}
    assert written
    assert written - set(code(COMMANDS_PAGE)) == set()


def test_study_snippets_validate(tmp_path):
    snippets = [block for page in PAGES for language, block in BLOCK.findall(text(page)) if language == "yaml"]
    assert snippets
    for snippet in snippets:
        (path := tmp_path / "study.yaml").write_text(snippet, encoding="utf-8")
        lacks_targets = "targets" not in yaml.safe_load(snippet).get("data", {"targets": []})
        load_study(path, ["data.targets=[y]"] * lacks_targets)


def test_every_key_of_the_study_is_documented():
    schema = setpoint.Study.model_json_schema()
    keys = {key for section in (schema, *schema["$defs"].values()) for key in section.get("properties", {})}
    spans = code(ROOT / "docs/study-file.md") + code(ROOT / "docs/sources.md")
    assert keys - set(re.findall(r"\w+", " ".join(spans))) == set()


def follow(page, overrides=None):
    """Do as the page says. A YAML block that starts with a file's name is saved under it."""
    variables = {}
    for language, block in BLOCK.findall(text(page)):
        if language == "python":
            exec(block, variables)
        elif language == "yaml" and (named := re.match(r"# (\S+\.yaml)\n", block)):
            Path(named[1]).write_text(block, encoding="utf-8")
        elif language == "sh":
            for line in block.splitlines():
                program, name, *arguments = shlex.split(line.replace("uv run setpoint", "setpoint"), comments=True)
                if program == "setpoint":
                    invoke(name, arguments + [f"--set={item}" for item in (overrides or {}).get(name, ())])
    return variables


def invoke(name, arguments):
    if name in NEVER_END and "--once" not in arguments:
        COMMANDS[name].make_context(name, arguments)
    else:
        result = CliRunner().invoke(app, [name, *arguments], catch_exceptions=False)
        assert result.exit_code == 0, result.output


@pytest.mark.slow
def test_the_tutorial_and_the_readme_work_as_written(project):
    variables = follow(TUTORIAL)
    first, advice = variables["first"], variables["advice"]
    assert first.metrics["so2_out"]["rmse"] < first.summary["baselines"]["so2_out"]["linear"]
    assert first.setpoints["so2_out_high"].le(200).tolist() == [True, True]
    assert first.table("gains")["gain"].lt(0).tolist() == [True] * 6  # three decisions in two scenarios
    assert len(text(project / "predictions.csv").splitlines()) == len(text(project / "next-week.csv").splitlines())
    assert (project / "results/scrubber/current/report.html").exists()
    assert len(text(project / "results/scrubber/live/log.csv").splitlines()) == 1 + 2024
    assert ",advised," in text(project / "results/scrubber/live/advice.csv")
    assert advice["status"] == "advised" and advice["so2_out_high"] <= 200

    (project / "study.yaml").unlink()  # the README starts from the table alone
    cheap = ["model={kind: ridge, members: 1}", "search={folds: 2}", "compare=[]", "sweeps=[]"]
    small = ["optimize.population=20", "optimize.generations=5"]
    follow(README, {"run": cheap, "demo": cheap + small})
    assert list(project.glob("results/catalyst-*/pareto.csv"))
