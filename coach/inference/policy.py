"""A trained policy, for use outside Coach."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from coach.catalog import PresetLike, find_preset
from coach.env_spec import MASK, MEASUREMENTS
from coach.errors import InputError
from coach.parameters import Preset
from coach.parameters.validation import validate
from coach.preprocessing.interface import Interface
from coach.runs.checkpoints import Checkpoint
from coach.runs.folder import PathLike
from coach.runs.reader import SavedRun
from coach.training.builder import build_agent


class Policy:
    """Maps raw observations to actions, as evaluation does. `load_policy` makes one."""

    def __init__(self, preset: Preset, interface: Interface, checkpoint: Checkpoint) -> None:
        # A mask is obeyed even by a policy that was trained without any.
        interface = dataclasses.replace(interface, masked=True)
        self._preprocessor, self._codec, env_spec = interface.translators(
            preset.env, preset.rescaling_interpolation_type
        )
        agent = build_agent(preset, env_spec, envs=1, seed=0)
        checkpoint.load_into(agent.network)
        self._actor = agent.make_actor(envs=1, seed=0)
        self._observations = env_spec.blank_observations(1)
        self._sees_measurements = MEASUREMENTS in env_spec.inputs
        self._env = np.zeros(1, int)
        self.reset()

    def reset(self) -> None:
        """Start an episode: forget the stacked frames and the recurrent state."""
        self._is_first_step = True
        self._actor.start_episodes(self._env)

    def act(self, observation: Any, action_mask: Any = None) -> Any:
        """Choose the evaluation action for one observation.

        Args:
            observation: as the environment gives it, without a batch axis.
            action_mask: the legal actions, as in `info['action_mask']`. By default all are legal.

        Returns:
            A member of the environment's action space.
        """
        if self._sees_measurements and not _has_measurements(observation):
            raise InputError(
                "This policy also sees measurements: give it {'observation': …, 'measurements': "
                "…}, with info['measurements'], followed by the episode's return so far if the "
                "preset sets agent.use_accumulated_reward_as_measurement."
            )
        if MASK in self._observations:
            self._observations[MASK][0] = self._codec.flatten_mask(action_mask)
        elif action_mask is not None:
            raise InputError("An action mask needs discrete actions, and this policy has none.")
        if self._is_first_step:
            self._preprocessor.start(observation, self._observations, 0)
            self._is_first_step = False
        else:
            self._preprocessor.advance(observation, self._observations, 0)
        decision = self._actor.act(self._env, self._observations)
        return self._codec.decode(decision["action"])[0]


def _has_measurements(observation: Any) -> bool:
    return isinstance(observation, Mapping) and MEASUREMENTS in observation


def load_policy(
    run_folder: PathLike, checkpoint: str = "latest", *, preset: PresetLike | None = None
) -> Policy:
    """Load the policy of a saved run. It needs neither the simulator nor the preset's file.

    Args:
        run_folder: the folder that training named.
        checkpoint: `'latest'`, or `'best'` for the weights that evaluated highest.
        preset: needed only when the run used a class of yours that cannot be imported again.
    """
    saved = SavedRun(run_folder)
    weights = Checkpoint.read(saved.path, checkpoint)
    chosen = saved.preset(with_environment=False) if preset is None else find_preset(preset)
    return Policy(saved.with_own_embedders(validate(chosen)), saved.interface(), weights)
