"""What was written by a conversion into a dataset."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from coach.console.formats import counted
from coach.demonstrations.metadata import DatasetMetadata
from coach.preprocessing.spaces import Space


@dataclass(frozen=True)
class DatasetSummary:
    """The result of `make_dataset` or `save_replay`."""

    path: Path
    """The dataset's folder."""
    episodes: int
    """How many episodes it has."""
    steps: int
    """How many steps it has."""
    observation_space: Space
    """What a policy that learns from it takes."""
    action_space: Space
    """What that policy gives."""
    observation_columns: list[str] | None
    """The table's columns in the order in which they form an observation."""
    action_names: list[str] | None
    """What the actions 0, 1, … stand for, if the table had names for them."""
    notices: list[str]
    """What was left out or changed."""

    def __str__(self) -> str:
        columns = [
            each if each.isprintable() else repr(each) for each in self.observation_columns or []
        ]
        observations = ", ".join(columns) or self.observation_space
        numbered = [f"{number} = {name!r}" for number, name in enumerate(self.action_names or [])]
        lines = [
            f"Wrote {counted(self.steps, 'step')} in {counted(self.episodes, 'episode')}. "
            f"Dataset: {self.path}",
            f"Observations: {observations}",
            f"Actions: {', '.join(numbered) or self.action_space}",
        ]
        return "\n".join(lines + self.notices)


def summarize(folder: Path, notices: Iterable[str] = ()) -> DatasetSummary:
    """Describe the dataset in `folder`, with any `notices` about how it was made."""
    metadata = DatasetMetadata.read(folder)
    return DatasetSummary(
        folder,
        metadata.episodes,
        metadata.steps,
        metadata.observation_space,
        metadata.action_space,
        metadata.facts.get("observation_columns"),
        metadata.facts.get("action_names"),
        list(notices),
    )
