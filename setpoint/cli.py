"""The command line. Each command imports what it needs, so that `--help` is instant."""

import gc
import json
import os
import sys
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import setpoint
from setpoint.common import interrupts
from setpoint.common.credentials import mask_logs, masked
from setpoint.common.errors import InputError

if TYPE_CHECKING:
    from setpoint.results.result import Result

app = typer.Typer(
    help="From a plant or lab table to a validated soft sensor and ranked operating points.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

StudyFile = Annotated[Path, typer.Argument(metavar="STUDY", help="The study file.")]
MODEL_HELP = "A results folder, or models:/NAME@champion."
Out = Annotated[Path | None, typer.Option(help="The results folder. Default: a new one under results/.")]
Set = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY.PATH=VALUE", help="Change a setting of the study.")
]
Join = Annotated[Path | None, typer.Option(help="A second table, such as lab results, matched by time.")]
Cluster = Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler, or `local`.")]
Workers = Annotated[int | None, typer.Option(min=1, help="Jobs at once. Default: one for each core.")]


@app.command()
def demo(
    name: Annotated[str, typer.Argument(help="Which example.")] = "catalyst",
    out: Out = None,
    overrides: Set = None,
    workers: Workers = None,
) -> None:
    """Write a bundled example to setpoint-demo/, and run it."""
    from setpoint.examples.catalog import write

    first, *others = (path for path in write(name, Path("setpoint-demo") / name) if path.suffix == ".yaml")
    print(f"{first} (a simulated table)")
    results = [_print_result(setpoint.run(first, out=out, overrides=overrides or (), workers=workers))]
    for study in others:
        print(f"\n{study}, on the same model")
        sizes = [item for item in overrides or () if item.startswith(("optimize.population", "optimize.generations"))]
        trained = results[0].folder
        results.append(_print_result(setpoint.optimize(study, trained, out=trained / study.stem, overrides=sizes)))
    _exit(*results)


@app.command()
def init(
    tables: Annotated[list[Path] | None, typer.Argument(metavar="TABLE...", help="Files of one table.")] = None,
    target: Annotated[list[str] | None, typer.Option(help="A column to predict, by name or position.")] = None,
    time: Annotated[str | None, typer.Option(help="The column of time stamps. Default: it is looked for.")] = None,
    join: Join = None,
    output: Annotated[Path, typer.Option(help="The study file to write.")] = Path("study.yaml"),
    force: Annotated[bool, typer.Option("--force", help="Replace the study file if it exists.")] = False,
    overrides: Set = None,
    ci: Annotated[bool, typer.Option("--ci", help="Write a GitHub workflow that retrains the study.")] = False,
) -> None:
    """Look at a table, and write a commented study that runs as it is."""
    if tables or overrides or not ci:
        setpoint.init(
            tables or (), target or (), time=time, join=join, output=output, force=force, overrides=overrides or ()
        )
        name = f'"{output}"' if " " in str(output) else output
        print(f"Wrote {output}. Read its guesses and findings, then: setpoint run {name}")
    if ci:
        from setpoint.commands.init.workflow import write_workflow

        print(f"Wrote {write_workflow(output, force)}.")


@app.command()
def check(study: StudyFile, out: Out = None, overrides: Set = None) -> None:
    """Read and validate the table, and say what a run would make of it. Trains nothing."""
    from setpoint.results.result import check_lines

    print(*check_lines(setpoint.check(study, out=out, overrides=overrides or ())), sep="\n")


@app.command()
def run(
    study: StudyFile, out: Out = None, overrides: Set = None, workers: Workers = None, cluster: Cluster = None
) -> None:
    """Validate the table, train and test a model, and rank operating points."""
    _expect_flow()
    _exit(_print_result(setpoint.run(study, out=out, overrides=overrides or (), workers=workers, cluster=cluster)))


@app.command()
def predict(
    model: Annotated[str, typer.Argument(help=MODEL_HELP)],
    table: Annotated[Path, typer.Argument(help="The rows to predict.")],
    output: Annotated[Path, typer.Option(help="The CSV file to write.")] = Path("predictions.csv"),
    join: Join = None,
) -> None:
    """Predict each row of a table, with a 90% interval."""
    from setpoint.commands.predict import predict_file
    from setpoint.results.folder import files_named
    from setpoint.results.ranks import warning_records
    from setpoint.results.replacing import Output
    from setpoint.results.tables import write_table
    from setpoint.results.terminal import history_lines, quality_line, warning_lines

    target = Output(output, "predictions", files_named([str(file) for file in (table, join) if file], Path.cwd()))
    target.require_replaceable()
    predictions, findings = predict_file(predictor := setpoint.load(model), table, join)
    for line in (*history_lines(predictor.history_needed), *warning_lines(warning_records(findings))):
        print(line)
    with target.writing() as file:
        write_table(predictions, file)
    qualities = quality_line(predictions[predictor.layout.quality].tolist())
    print(f"{len(predictions):,} rows written to {output}: {qualities}.")


@app.command()
def optimize(
    study: StudyFile,
    model: Annotated[str, typer.Option(help=MODEL_HELP)],
    out: Out = None,
    overrides: Set = None,
    workers: Workers = None,
    cluster: Cluster = None,
) -> None:
    """Rank operating points for new objectives or limits, on a trained model."""
    _expect_flow()
    _exit(
        _print_result(
            setpoint.optimize(study, model, out=out, overrides=overrides or (), workers=workers, cluster=cluster)
        )
    )


@app.command()
def suggest(
    study: StudyFile,
    n: Annotated[int, typer.Option("-n", "--runs", help="How many experiments, up to 100.")] = 8,
    out: Out = None,
    overrides: Set = None,
) -> None:
    """Plan the next experiments, as a run sheet in the table's own columns."""
    from setpoint.experiments.sheet import suggestion_lines

    print(*suggestion_lines(setpoint.suggest(study, n=n, out=out, overrides=overrides or ())), sep="\n")


@app.command()
def trial(
    study: StudyFile,
    model: Annotated[str, typer.Option(help=MODEL_HELP)],
    start: Annotated[
        str | None, typer.Option(metavar="TIME", help="Default: right after the table's last row.")
    ] = None,
    kind: Annotated[str | None, typer.Option(help='confirm, edge or "step test". Default: it is chosen.')] = None,
    out: Out = None,
    overrides: Set = None,
) -> None:
    """Plan a trial on the plant: what to set when, and when to stop."""
    from setpoint.results.result import shortest
    from setpoint.trials.wording import plan_lines

    result = setpoint.trial(study, model, start=start, kind=kind, out=out, overrides=overrides or ())
    print(*plan_lines(result.summary), sep="\n")
    if "trial" in result.summary:
        print(
            f"To print: {shortest(result.folder / 'trial.html')}. As a table: {shortest(result.folder / 'trial.csv')}"
        )
    _exit(result)


@app.command()
def verify(
    study: StudyFile,
    trial: Annotated[Path, typer.Option(metavar="DIR", help="The folder that `trial` wrote.")],
    out: Out = None,
    overrides: Set = None,
) -> None:
    """Read from the table what a trial showed: the gain beside the promise, and whether the limits held."""
    from setpoint.results.result import shortest
    from setpoint.trials.wording import verdict_lines

    result = setpoint.verify(study, trial, out=out, overrides=overrides or ())
    print(*verdict_lines(result.summary), f"Report: {shortest(result.folder / 'report.html')}", sep="\n")


@app.command()
def retrain(
    study: StudyFile, out: Out = None, overrides: Set = None, workers: Workers = None, cluster: Cluster = None
) -> None:
    """Train a challenger on new rows, and promote it only if it is better."""
    from setpoint.retraining.outcome import outcome_lines

    result = setpoint.retrain(study, out=out, overrides=overrides or (), workers=workers, cluster=cluster)
    print(*outcome_lines(result), sep="\n")
    _exit(result)


@app.command()
def rollback(study: Annotated[str | None, typer.Argument(help="A study file, or a model's name.")] = None) -> None:
    """Make the previous champion the champion again."""
    print(setpoint.rollback(study))


@app.command()
def schedule(
    study: StudyFile,
    cron: Annotated[str, typer.Option(help='When to retrain, such as "0 6 * * *".')],
    timezone: Annotated[str | None, typer.Option(help="The zone of those times. Default: this machine's.")] = None,
    overrides: Set = None,
    cluster: Cluster = None,
) -> None:
    """Retrain on a schedule, as a Prefect deployment, until stopped."""
    setpoint.schedule(study, cron, timezone=timezone, overrides=overrides or (), cluster=cluster)


@app.command()
def live(
    study: StudyFile,
    once: Annotated[bool, typer.Option("--once", help="Catch up with the source, and end.")] = False,
    every: Annotated[str, typer.Option(help="The time from one poll to the next.")] = "1min",
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="The page's. Default: a free one.")] = None,
    overrides: Set = None,
) -> None:
    """Follow the source with the champion: log each prediction, advise, and serve a page on loopback."""
    setpoint.live(study, once=once, every=every, port=port, overrides=overrides or ())


@app.command()
def compare(
    first: Annotated[str, typer.Argument(metavar="RUN", help="A results folder, or an MLflow run id.")],
    second: Annotated[str, typer.Argument(metavar="RUN")],
    output: Annotated[Path, typer.Option(help="The page to write.")] = Path("comparison.html"),
) -> None:
    """Overlay two runs' fronts, and list what changed."""
    print(*setpoint.compare(first, second, output=output), sep="\n")


@app.command()
def export(
    model: Annotated[str, typer.Argument(help=MODEL_HELP)],
    form: Annotated[
        str, typer.Option("--format", help="onnx, or onnx-float64 for inputs in double precision.")
    ] = "onnx",
    output: Annotated[Path, typer.Option(help="The file to write.")] = Path("model.onnx"),
) -> None:
    """Write a model for use without setpoint."""
    print(setpoint.export(model, output, format=form))


@app.command()
def ui(port: Annotated[int, typer.Option(min=1, max=65535)] = 5000) -> None:
    """Show the runs in MLflow's UI, on loopback."""
    from setpoint.commands.ui import serve_ui

    raise typer.Exit(serve_ui(port))


@app.command()
def schema() -> None:
    """Print the study file's JSON Schema, for editors."""
    print(json.dumps(setpoint.Study.model_json_schema(), indent=2))


def _expect_flow() -> None:
    """The server starts on another core while this process does its imports. After a mistake, it ends unused."""
    from setpoint.flows.embedded import start_server

    start_server()
    import_module("setpoint.study.schema")  # first, because pydantic looks through every module for its docstrings


def _print_result(result: "Result") -> "Result":
    from setpoint.results.result import closing_lines

    print(*closing_lines(result), sep="\n")
    return result


def _exit(*results: "Result") -> None:
    raise typer.Exit(3 if any(result.summary.get("refusal") for result in results) else 0)


def main() -> None:
    from setpoint.tracking.faults import explained
    from setpoint.tracking.tidying import tidy_default_store

    interrupts.listen()
    mask_logs()
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    gc.set_threshold(100_000, 50, 100)  # the frameworks make millions of long-lived objects, which are slow to scan
    try:
        tidy_default_store()
        with explained():
            app()
    except (InputError, OSError) as error:
        print(masked(f"Error: {error}"), file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    finally:
        if interrupts.received:
            print("Stopped.", file=sys.stderr, flush=True)
            os._exit(128 + interrupts.received[0])  # the run is closed by now; do not wait for jobs under way
        gc.freeze()
