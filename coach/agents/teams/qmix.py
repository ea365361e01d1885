"""QMIX (Rashid et al., 2018, arXiv:1803.11485)."""

from coach.agents.teams.vdn import VDNAgent
from coach.backend import Tensor, Tensors
from coach.env_spec import CENTRAL_STATE, Arrays, EnvironmentSpec
from coach.memories import Transitions
from coach.networks.mixer import Mixer
from coach.parameters import QMIX, Preset


class QMIXAgent(VDNAgent):
    """VDN with a learned function of the game's state in place of the sum.

    The team's value rises with each agent's, so the best action of each is still the team's best.
    Only training makes the mixer.
    """

    params: QMIX

    def __init__(self, preset: Preset, env_spec: EnvironmentSpec, envs: int, seed: int) -> None:
        super().__init__(preset, env_spec, envs, seed)
        if not env_spec.central_state_size:
            return
        self.mixer = Mixer(
            agents=self.team_size,
            state_size=env_spec.central_state_size,
            units=self.params.mixing_units,
            hypernetwork_units=self.params.hypernetwork_units,
            normalizes=preset.env.normalize_observation,
            seed=int(self.random.integers(2**31)),
        )
        self.main_optimizer.parts.append(self.mixer)
        self.target_mixer = self.make_target(self.mixer)

    def train_step(self, batch: Transitions) -> Tensors:
        metrics = super().train_step(batch)
        self.target_mixer.update()
        return metrics

    def mix(self, values: Tensor, states: Tensor) -> Tensor:
        return self.mixer(values, states)

    def target_mix(self, values: Tensor, states: Tensor) -> Tensor:
        return self.target_mixer(values, states)

    def update_normalizers(self, observations: Arrays) -> None:
        super().update_normalizers(observations)
        with self.placement.scope():
            self.mixer.observe(observations[CENTRAL_STATE])
