"""What differs between two runs, in the few sentences that a reader needs first."""

from collections.abc import Iterator

from setpoint.common.wording import count, number, quoted
from setpoint.results.champions import moves, moves_in_words
from setpoint.results.changes import ABSENT, Changes, Difference, changed, expected_of

_MOST_NAMED, _LONGEST_VALUE = 3, 60  # settings, targets or scenarios in one paragraph; characters
_VERDICTS = {
    True: "The runs were tested on the same rows{}, so their errors are comparable.",
    False: "The runs were tested on different rows{}, so their errors are not comparable.",
    None: "An older result does not record its test rows{}, so the errors may not be comparable.",
}


def paragraphs(changes: Changes) -> dict[str, str]:
    parts = {"Study": _study, "Data": _data, "Accuracy": _accuracy, "Advice": _advice}
    return {subject: " ".join(sentences(changes)) for subject, sentences in parts.items()}


def comparability(changes: Changes) -> list[str]:
    """Whether the test errors can be set against each other. Targets are named only if the answer differs by target."""
    verdicts = changes.same_test_rows
    groups = {same: [changes.captions.label(name) for name in verdicts if verdicts[name] is same] for same in _VERDICTS}
    return [
        _VERDICTS[same].format(f" for {quoted(names)}" * (len(names) < len(verdicts)))
        for same, names in groups.items()
        if names
    ]


def _study(changes: Changes) -> Iterator[str]:
    def told(row: Difference) -> str:
        if max(len(row.first), len(row.second)) > _LONGEST_VALUE:
            return row.name
        if ABSENT in (row.first, row.second):
            run, value = ("B", row.second) if row.first == ABSENT else ("A", row.first)
            return f"only {run} sets {row.name}, to {value}"
        return f"{row.name} went from {row.first} to {row.second}"

    if rows := changed(changes.study):
        rest = f"; and {len(rows) - _MOST_NAMED} more" * (len(rows) > _MOST_NAMED)
        yield f"The studies differ in {count(len(rows), 'setting')}: {'; '.join(map(told, rows[:_MOST_NAMED]))}{rest}."
    else:
        yield "The studies have the same settings."


def _data(changes: Changes) -> Iterator[str]:
    first, second = changes.a.summary, changes.b.summary
    if without := [name for name, run in (("A", first), ("B", second)) if not {"data_hash", "rows"} <= run.keys()]:
        yield f"{' and '.join(without)} used a saved model, so there are no tables to compare."
        return
    yield "The runs read the same table." if first["data_hash"] == second["data_hash"] else "The tables differ."
    was, now = first["rows"]["used"], second["rows"]["used"]
    yield f"A's model rests on {count(was, 'row')}, and B's on {'as many' if was == now else f'{now:,}'}."


def _accuracy(changes: Changes) -> Iterator[str]:
    verdicts, captions = changes.same_test_rows, changes.captions
    if not verdicts:
        yield "No target was tested in both runs."
    yield from comparability(changes)
    for target in list(verdicts)[:_MOST_NAMED]:
        old, new = (run.summary["metrics"][target]["rmse"] for run in (changes.a, changes.b))
        subject, was, now = f"The RMSE of {captions.label(target)}", *(captions.amount(target, x) for x in (old, new))
        if was == now:
            yield f"{subject} is {now} in both."
        elif verdicts[target] and old and new:
            share = f", by {abs(new / old - 1):.0%}" * (abs(new / old - 1) >= 0.01)
            yield f"{subject} {'fell' if new < old else 'rose'} from {was} to {now}{share}."
        else:
            yield f"{subject} is {was} in A and {now} in B."
    if len(verdicts) > _MOST_NAMED:
        yield f"The table below has {count(len(verdicts) - _MOST_NAMED, 'more target')}."


def _advice(changes: Changes) -> Iterator[str]:
    first, second = changes.a.champions, changes.b.champions
    shared = [scenario for scenario in first if scenario in second]
    if moved := [scenario for scenario in shared if moves(first[scenario], second[scenario])]:
        if len(shared) > 1:
            some = "all" if moved == shared else f"{len(moved)} of the"
            yield f"The advice moved in {some} {len(shared)} scenarios that both runs answer."
        yield from _move(changes, moved[0])
    elif shared:
        yield f"The advised settings are the same{' wherever both runs give any' * (first.keys() != second.keys())}."
    for name, run, other in (("A", changes.a, second), ("B", changes.b, first)):
        if not run.champions:
            yield f"{name} gives no advice. {run.summary.get('refusal', '')}".strip()
        elif other and (own := [changes.scenarios[each] for each in run.champions if each not in other]):
            places = f"at {'; '.join(own)}" if len(own) <= _MOST_NAMED else f"in {len(own)} scenarios"
            yield f"Only {name} gives advice {places if all(own) else 'without a scenario'}."


def _move(changes: Changes, scenario: str) -> Iterator[str]:
    old, new, captions = changes.a.champions[scenario], changes.b.champions[scenario], changes.captions
    at = f"At {changes.scenarios[scenario]}, " if scenario else ""
    yield f"{at}B moves {moves_in_words(moves(old, new), captions)}."
    was, now = expected_of(old), expected_of(new)
    outcomes = [
        f"{captions.label(name)} from {captions.amount(name, was[name])} to {captions.amount(name, now[name])}"
        for name in now
        if name in was and number(was[name]) != number(now[name])
    ]
    if outcomes:
        yield f"The expected outcome changes: {', '.join(outcomes[:_MOST_NAMED])}."
