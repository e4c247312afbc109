"""Settings that are allowed where they stand, but have no effect there."""

from collections.abc import Iterator, Sequence

from setpoint.common.errors import Finding
from setpoint.study.model import Model
from setpoint.study.optimize import Optimize
from setpoint.study.schema import Study
from setpoint.study.search import Search

_OF_DELIVERED = dict.fromkeys(("members", "effort", "gains"), "it applies only to the delivered model, under `model`")
_OF_METHODS = {"random": {"space", "trials"}, "factorial": {"space", "fraction", "centre_points"}, "none": set[str]()}


def unused_settings(study: Study) -> Iterator[Finding]:
    for key, reason in _unused(study):
        yield Finding("setting_unused", f"{key} has no effect: {reason}. Remove it, or change that.")
    if study.optimize:
        yield from only_for_suggest(study.optimize)


def only_for_suggest(section: Optimize) -> Iterator[Finding]:
    for name, decision in section.decisions.items():
        for key in (key for key in ("descriptors", "same_in_batch") if getattr(decision, key)):
            message = (
                f"optimize.decisions.{name}.{key} has no effect on the model or its advice: only `suggest` uses it."
            )
            yield Finding("setting_unused", message)


def _unused(study: Study) -> Iterator[tuple[str, str]]:
    """A setting counts as used if any of the models that it reaches uses it."""
    model, search = study.model, study.search
    searched = [model.changed(**point) for point in search.probes if search.chosen_method != "none"] or [model]
    swept = [[study.swept(sweep, point) for point in sweep.points] for sweep in study.sweeps]
    idle = _idle_in_all([*searched, *(each for models in swept for each in models)])
    if model.is_open and search.chosen_method == "none":
        idle |= dict.fromkeys(("members", "label"), "`auto` chooses its own models")
    else:
        idle["effort"] = "it is for `kind: auto`, with no search and no setting of one kind of model"
    yield from _among("model", model.model_dump(exclude_defaults=True), idle)
    yield from _among("search", search.model_dump(exclude_defaults=True), _idle_in_search(search))
    if search.chosen_method != "none":
        single = dict.fromkeys(_OF_DELIVERED, "a trial is one model in each fold")
        yield from _among("search.space", search.space, _idle_in_all(searched) | single)
    for place, rival in enumerate(study.compare):
        idle = rival.learner.unused_settings() | _OF_DELIVERED
        yield from _among(f"compare.{place}", rival.model_dump(exclude_defaults=True), idle)
    for place, (sweep, models) in enumerate(zip(study.sweeps, swept, strict=True)):
        yield from _among(f"sweeps.{place}", sweep.model | sweep.over, _idle_in_all(models) | _OF_DELIVERED)


def _among(section: str, given: dict, idle: dict[str, str]) -> Iterator[tuple[str, str]]:
    return ((f"{section}.{name}", idle[name]) for name in given if name in idle)


def _idle_in_all(models: Sequence[Model]) -> dict[str, str]:
    first, *others = (model.learner.unused_settings() for model in models)
    return {name: reason for name, reason in first.items() if all(name in other for other in others)}


def _idle_in_search(search: Search) -> dict[str, str]:
    foreign = set().union(*_OF_METHODS.values()) - _OF_METHODS[search.chosen_method]
    return dict.fromkeys(foreign, f"the search's method is '{search.chosen_method}'")
