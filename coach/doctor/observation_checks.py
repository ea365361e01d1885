"""Judging what an environment showed."""

from collections.abc import Iterator

import numpy as np
from gymnasium import spaces

from coach.console.formats import number
from coach.doctor.findings import Fault, Note, Remark
from coach.doctor.observation_stats import ObservationStats, Violation
from coach.env_spec import MEASUREMENTS, Array, Input
from coach.parameters import Preset

LARGE = 100.0
"""A root mean square that saturates a fresh network."""
NARROW = 1e-3
"""A range that such a network cannot tell from a constant."""
DARK = 0.05
"""The brightest pixel, as the network gets it."""
FEW_VALUES = 20
"""In a vector up to this long, each value was put there to say something."""

_MEND = "Mend the environment that env.level names"


def judge_part(
    preset: Preset, reading: ObservationStats, part: Input, *, labels: bool
) -> Iterator[Remark]:
    """`labels` says that its pixels are classes, whose numbers may well be low."""
    if offence := reading.not_finite:
        yield Fault(
            "not-finite",
            f"{_told(reading, offence)}. One such input turns the network's weights into NaN.",
            "env.level",
            f"{_MEND}: look for a division by zero, or physics that blows up.",
        )
    if offence := reading.outside:
        low, high = reading.low[offence.index], reading.high[offence.index]
        kind = "whole numbers " * (not np.issubdtype(reading.space.dtype, np.floating))
        yield Fault(
            "outside-space",
            f"{_told(reading, offence)}. Its space allows {kind}from {low:g} to {high:g}.",
            "env.level",
            f"{_MEND}: correct the value, or the bounds and dtype of its observation_space.",
        )
    if reading.least is None or reading.most is None:
        return
    least, most = reading.least.astype(np.float64), reading.most.astype(np.float64)
    span = f"from {number(least.min())} to {number(most.max())}"
    yield Note(f"{reading.name} has the shape {reading.space.shape}, and ran {span}.")
    if reading.count > 1:
        yield from _constants(reading, least, most)
    if part.dtype == "uint8":
        if not labels and 0 < most.max() < DARK * preset.agent.input_rescaler:
            yield _dark(preset, reading, most.max())
    elif isinstance(reading.space, spaces.Box) and not preset.env.normalize_observation:
        yield from _scales(reading, most - least)


def _told(reading: ObservationStats, offence: Violation) -> str:
    again = f", and {offence.count - 1:,} later observations were wrong too" * (offence.count > 1)
    return f"{reading.label(offence.index)} was {offence.value:g} at step {offence.step:,}{again}"


def _constants(reading: ObservationStats, least: Array, most: Array) -> Iterator[Remark]:
    free = reading.low < reading.high
    still = free & (least == most)
    # A flag that was never raised, or a range finder that saw nothing, rests at a bound.
    stuck = still & (least != reading.low) & (least != reading.high)
    alone = reading.name == "observation"
    is_vector = len(reading.space.shape or ()) < 2
    is_dead = still.any() and (still == free).all() and (stuck.any() or free.size > 1 or alone)
    has_dead = stuck.any() and is_vector and free.size <= FEW_VALUES
    if reading.name == MEASUREMENTS or not (is_dead or has_dead):  # scores wait for good play
        if still.any() and is_vector:
            yield Note(f"{reading.label(np.flatnonzero(still))} did not change in random play.")
        return
    what = reading.label(() if is_dead else np.flatnonzero(stuck))
    yield Fault(
        "constant-input",
        f"{what} was the same in all {reading.count:,} observations: it tells the agent nothing.",
        "env.level",
        f"{_MEND}: update the value in step, or leave it out of the observation.",
    )


def _scales(reading: ObservationStats, ranges: Array) -> Iterator[Fault]:
    field = "env.normalize_observation"
    fix = f"Set {field} = True"
    if len(reading.space.shape or ()) > 1:
        fix += "; or if these are pixels, give them as uint8"
    if (sizes := reading.sizes).max() > LARGE:
        yield Fault(
            "input-scale",
            f"{reading.label(np.flatnonzero(sizes > LARGE))} is typically as large as "
            f"{number(sizes.max())}. A network expects about 1, and such an input drowns the rest.",
            field,
            f"{fix}.",
        )
    narrow = (ranges > 0) & (ranges < NARROW)
    if narrow.any() and (ranges.size <= FEW_VALUES or ranges.max() < NARROW):
        yield Fault(
            "input-scale",
            f"{reading.label(np.flatnonzero(narrow))} moved by no more than "
            f"{ranges[narrow].max():.2g}. A network expects about 1, and will not notice that.",
            field,
            f"{fix}. If it moves by under 0.0001, multiply it in the environment too.",
        )


def _dark(preset: Preset, reading: ObservationStats, peak: float) -> Fault:
    return Fault(
        "input-scale",
        f"{reading.name} counts as pixels, so it is divided by {preset.agent.input_rescaler:g}, "
        f"but it never rose above {peak:g}.",
        "agent.input_rescaler",
        f"Set agent.input_rescaler = {peak:g} and agent.center_pixels = False, or give the space "
        "its true bounds.",
    )
