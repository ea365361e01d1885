"""Which entries of what `Agent.loss` returns are trained, and which are only logged."""

from collections.abc import Callable, Sequence

from coach.backend import Tensors
from coach.errors import InputError, nearest

COACHS_METRICS = {"entropy", "key", "kl", "mean_q", "mean_value", "neighbours", "td_error"}
"""What the losses of Coach's own agents return beside their losses."""


def split_losses(
    terms: Tensors, heads: Sequence[str], parts: Sequence[str], warn: Callable[[str], None]
) -> tuple[Tensors, Tensors]:
    """Return the losses and the metrics among `terms`.

    An entry is a loss if it has the name of a head, or of one of the agent's own `parts`, with or
    without the suffix `_loss`.

    Raises:
        InputError: if an entry that would only be logged seems to be meant as a head's loss.
    """
    metrics, losses = dict(terms), {}
    for name in (*heads, *parts):
        for key in (name, f"{name}_loss"):
            if key in metrics and name not in losses:
                losses[name] = metrics.pop(key)

    names = ", ".join(map(repr, (*heads, *parts)))
    # PPG trains its auxiliary head in a phase of its own.
    missing = [name for name in heads if name not in losses and not name.startswith("auxiliary_")]
    for key in metrics.keys() - COACHS_METRICS:
        similar = nearest(key, heads, cutoff=0.8)
        is_misspelt = similar is not None and similar not in key
        if is_misspelt or missing:
            hint = f"Did you mean {similar!r}?" if is_misspelt else f"It lacks {missing[0]!r}."
            raise InputError(
                f"The agent's loss returns {key!r}, which would only be logged. {hint} The keys "
                f"that are trained: {names}."
            )
        if key.endswith("loss"):
            warn(
                f"The agent's loss returns {key!r}, which is only logged. To train on it, add it "
                f"to one of {names}."
            )
    if not losses:
        raise InputError(f"The agent's loss returns nothing to train on. Return one of {names}.")
    return losses, metrics
