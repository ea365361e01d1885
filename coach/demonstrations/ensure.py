"""Finding the dataset that a preset names, and recording it if it is missing."""

import shlex
from pathlib import Path

from coach.demonstrations import autopilot, layout
from coach.demonstrations.metadata import DatasetMetadata
from coach.demonstrations.progress import Say
from coach.demonstrations.recorder import record
from coach.errors import InputError, did_you_mean
from coach.parameters import AgentParameters, Preset
from coach.parameters.encoding import encode
from coach.simulator import Env, Simulator
from coach.workers.env_groups import find_simulator

SEED = 0
"""The seed of an automatic recording. It is fixed, so that every run gets the same dataset."""


def ensure_dataset(preset: Preset, say: Say) -> Path:
    """Return the folder of `agent.load_memory_from_file_path`. The autopilot fills a missing one.

    Raises:
        InputError: if the name is that of a pickle, if the folder holds no dataset, or if it is
            missing and the environment has no autopilot.
    """
    if (name := preset.agent.load_memory_from_file_path) is None:
        raise InputError(
            "This agent learns from demonstrations. Set agent.load_memory_from_file_path to a "
            "dataset's folder; `coach record` and --play make one."
        )
    folder = layout.find_dataset(name)
    if layout.is_vacant(folder):
        _record(preset, folder, say)
    level = encode(preset.env.level)
    metadata = DatasetMetadata.read(folder)
    recorded = metadata.facts.get("level", level)
    if recorded != level:
        say(f"The dataset {folder} was recorded in the level {recorded}, not in {level}.")
    _compare_recording(preset.agent, metadata, say)
    return folder


def _compare_recording(agent: AgentParameters, metadata: DatasetMetadata, say: Say) -> None:
    """Say if the preset asks for a recording that differs from the one that exists."""
    if not metadata.player.startswith(autopilot.Autopilot.name):
        return  # any other dataset could not be recorded again, and must not be deleted
    steps, noise = agent.recording_steps, agent.recording_noise
    other_steps = steps not in (AgentParameters.recording_steps, metadata.steps)
    is_default_noise = noise == AgentParameters.recording_noise
    other_noise = not is_default_noise and autopilot.Autopilot(noise).name != metadata.player
    if other_steps or other_noise:
        say(
            f"The dataset has {metadata.steps:,} steps of {metadata.player!r}. To record "
            f"{steps:,} with the noise {noise!r}, as the preset asks, delete it."
        )


def _record(preset: Preset, folder: Path, say: Say) -> None:
    steps = preset.agent.recording_steps

    class AnnouncedAutopilot(autopilot.Autopilot):
        """Announces the recording, but only once it knows that there is an autopilot."""

        def open(self, simulator: Simulator, env: Env) -> None:
            super().open(simulator, env)
            say(
                f"The dataset {folder} is missing. Recording {steps:,} steps of the "
                f"autopilot in {encode(preset.env.level)}, once."
            )

    try:
        record(
            preset,
            folder,
            AnnouncedAutopilot(preset.agent.recording_noise),
            steps=steps,
            episode_steps=find_simulator(preset.env).autopilot_episode_steps,
            seed=SEED,
            say=say,
            keep_unfinished=False,
        )
    except autopilot.NoAutopilotError as error:
        others = [str(each.parents[1]) for each in folder.parent.glob(f"*/*/{layout.METADATA}")]
        output = f"-o {shlex.quote(str(folder))}"
        raise InputError(
            f"There is no dataset {folder}.{did_you_mean(str(folder), others)}"
            f"{layout.download_advice(folder)} {error} Record a "
            f"trained run with `coach record -crd RUN {output}`, or play yourself with "
            f"`coach --play -p {_as_flag(preset)} {output}`."
        ) from None


def _as_flag(preset: Preset) -> str:
    """The value of -p to show in a suggested command."""
    shipped = type(preset).__module__.startswith("coach.presets")
    return type(preset).__name__ if shipped else "PRESET"
