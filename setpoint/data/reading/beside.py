"""What stands beside the table, past an empty column: notes, a summary, or a table with stamps of its own."""

from dataclasses import replace

import numpy as np

from setpoint.common.errors import Finding, InputError
from setpoint.common.names import fold
from setpoint.common.signals import stretches
from setpoint.common.wording import quoted
from setpoint.data.reading.heading import Heading, name_columns
from setpoint.data.reading.options import ReadOptions
from setpoint.data.reading.sheet import Cells
from setpoint.data.reading.stamps import has_dates


def without_side_blocks(
    label: str, heading: Heading, columns: list[Cells], options: ReadOptions
) -> tuple[Heading, list[Finding]]:
    """Their `columns` are emptied. An empty column may also part inputs from results, so most blocks stay."""
    used = [bool(cells.filled().any()) for cells in columns]
    names = name_columns(heading.rows, used, label, options.without_names())[0]
    names |= dict(enumerate(options.source.names[: len(columns)]))
    blocks = [range(*ends) for ends in stretches(np.isin(np.arange(len(columns)), list(names)))]
    if len(blocks) < 2 or not any(used):
        return heading, []

    def known(block: range) -> int:
        words = {names[place] for place in block}.union(*(row[block.start : block.stop] for row in heading.rows))
        return len(options.named.intersection(map(fold, words)) - options.stamps) + 2 * sum(
            fold(names[place]) in options.named - options.stamps for place in block
        )

    def rows(block: range) -> np.ndarray:
        return np.flatnonzero(np.any([columns[place].filled() for place in block], axis=0))

    def stamps(block: range) -> int | None:
        return next((place for place in block if has_dates(columns[place])), None)

    main = max(blocks, key=lambda block: (known(block), len(rows(block)) * len(block)))
    last, clock = rows(main).max(initial=0), stamps(main)
    beside: list[int] = []
    for block in (block for block in blocks if block != main and any(used[block.start : block.stop])):
        own = stamps(block)
        if clock is not None and own == block.start and not columns[own].text.equals(columns[clock].text):
            asked = {fold(names[place]) for place in block} & options.named
            if asked & options.stamps or (asked and not options.to_predict):
                raise InputError(
                    f"{label}: '{names[own]}' and '{names[clock]}' are the stamps of two tables that stand side by "
                    "side. Use the columns of one, or save the other apart and give it as data.join."
                )
            beside += block if not asked else []
        elif not (known(block) or options.stamps & {fold(names[place]) for place in block}):
            beside += block if not 0.7 * last <= rows(block)[-1] <= 1.2 * last + 2 else []
    if not beside:
        return heading, []
    for place in beside:
        columns[place] = Cells.of_numbers(np.full(len(columns[place]), np.nan))
    header = [["" if place in beside else cell for place, cell in enumerate(row)] for row in heading.rows]
    message = f"{label}: {quoted(names[place] for place in beside)} stands beside the table, and is left out."
    return replace(heading, rows=header), [Finding("beside_the_table", message)]
