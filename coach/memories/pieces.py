"""A recorded episode in pieces, so that one of any length can pass through a replay."""

from collections.abc import Iterator

from coach.env_spec import Demonstration, select

Piece = tuple[Demonstration, int]
"""A stretch of an episode, and how many of its first steps only supply history for the others."""


def pieces(episode: Demonstration, size: int, lead: int) -> Iterator[Piece]:
    """Each step is in one piece of up to `size`, after up to `lead` steps of the piece before."""
    size = max(size - lead, 1)
    for start in range(0, len(episode.rewards), size):
        first, end = max(start - lead, 0), start + size
        steps = episode.actions, episode.driven, episode.rewards, episode.terminated
        frames = select(episode.frames, slice(first, end + 1))
        yield Demonstration(frames, *(each[first:end] for each in steps)), start - first
