"""Checks of the observations seen in random play: bounds, scale and constant values."""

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
"""An image is too dark if its brightest pixel reaches the network as less than this."""
FEW_VALUES = 20
"""In a vector up to this long, each single value is expected to be informative."""

_FIX_THE_ENV = "Fix the environment that env.level names"


def check_observation(
    preset: Preset,
    stats: ObservationStats,
    part: Input,
    *,
    is_labels: bool,
    is_padded: bool = False,
) -> Iterator[Remark]:
    """Check one part of the observation.

    Args:
        preset: the preset, for its preprocessing.
        stats: what random play saw of the part.
        part: the part as the network gets it.
        is_labels: whether its pixels are class numbers, which may well be low.
        is_padded: whether single constant values are to be expected, as in games.
    """
    if violation := stats.not_finite:
        yield Fault(
            "not-finite",
            f"{_describe(stats, violation)}. One such input turns the network's weights into NaN.",
            "env.level",
            f"{_FIX_THE_ENV}: look for a division by zero, or physics that blows up.",
        )
    if violation := stats.outside:
        low = stats.low[violation.index]
        high = stats.high[violation.index]
        kind = "" if np.issubdtype(stats.space.dtype, np.floating) else "whole numbers "
        yield Fault(
            "outside-space",
            f"{_describe(stats, violation)}. Its space allows {kind}from {low:g} to {high:g}.",
            "env.level",
            f"{_FIX_THE_ENV}: correct the value, or the bounds and dtype of its observation_space.",
        )
    if stats.minimum is None or stats.maximum is None:
        return
    minimum = stats.minimum.astype(np.float64)
    maximum = stats.maximum.astype(np.float64)
    span = f"from {number(minimum.min())} to {number(maximum.max())}"
    yield Note(f"{stats.name} has the shape {stats.space.shape}, and ran {span}.")
    if stats.count > 1:
        yield from _check_constants(stats, minimum, maximum, is_padded)
    if part.dtype == "uint8":
        if not is_labels and 0 < maximum.max() < DARK * preset.agent.input_rescaler:
            yield _dark_image(preset, stats, maximum.max())
    elif isinstance(stats.space, spaces.Box) and not preset.env.normalize_observation:
        yield from _check_scale(stats, maximum - minimum)


def _describe(stats: ObservationStats, violation: Violation) -> str:
    text = f"{stats.label(violation.index)} was {violation.value:g} at step {violation.step:,}"
    if violation.count > 1:
        text += f", and {violation.count - 1:,} later observations were wrong too"
    return text


def _check_constants(
    stats: ObservationStats, minimum: Array, maximum: Array, is_padded: bool
) -> Iterator[Remark]:
    may_vary = stats.low < stats.high
    constant = may_vary & (minimum == maximum)
    # A flag that was never raised, or a range finder that saw nothing, rests at a bound.
    stuck = constant & (minimum != stats.low) & (minimum != stats.high)
    is_only_part = stats.name == "observation"
    is_vector = len(stats.space.shape or ()) < 2
    is_all_constant = (
        constant.any()
        and (constant == may_vary).all()
        and (stuck.any() or may_vary.size > 1 or is_only_part)
    )
    has_stuck_value = stuck.any() and is_vector and may_vary.size <= FEW_VALUES and not is_padded
    # Measurements, such as a score, may change only with good play.
    if stats.name == MEASUREMENTS or not (is_all_constant or has_stuck_value):
        if constant.any() and is_vector:
            yield Note(f"{stats.label(np.flatnonzero(constant))} did not change in random play.")
        return
    what = stats.label(() if is_all_constant else np.flatnonzero(stuck))
    yield Fault(
        "constant-input",
        f"{what} was the same in all {stats.count:,} observations: it tells the agent nothing.",
        "env.level",
        f"{_FIX_THE_ENV}: update the value in step, or leave it out of the observation.",
    )


def _check_scale(stats: ObservationStats, ranges: Array) -> Iterator[Fault]:
    field = "env.normalize_observation"
    fix = f"Set {field} = True"
    if len(stats.space.shape or ()) > 1:
        fix += "; or if these are pixels, give them as uint8"
    sizes = stats.root_mean_squares
    if sizes.max() > LARGE:
        yield Fault(
            "input-scale",
            f"{stats.label(np.flatnonzero(sizes > LARGE))} is typically as large as "
            f"{number(sizes.max())}. A network expects about 1, and such an input drowns the rest.",
            field,
            f"{fix}.",
        )
    narrow = (ranges > 0) & (ranges < NARROW)
    if narrow.any() and (ranges.size <= FEW_VALUES or ranges.max() < NARROW):
        yield Fault(
            "input-scale",
            f"{stats.label(np.flatnonzero(narrow))} moved by no more than "
            f"{ranges[narrow].max():.2g}. A network expects about 1, and will not notice that.",
            field,
            f"{fix}. If it moves by under 0.0001, multiply it in the environment too.",
        )


def _dark_image(preset: Preset, stats: ObservationStats, peak: float) -> Fault:
    return Fault(
        "input-scale",
        f"{stats.name} counts as pixels, so it is divided by {preset.agent.input_rescaler:g}, "
        f"but it never rose above {peak:g}.",
        "agent.input_rescaler",
        f"Set agent.input_rescaler = {peak:g} and agent.center_pixels = False, or give the space "
        "its true bounds.",
    )
