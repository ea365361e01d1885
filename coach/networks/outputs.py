"""What an agent's network returns."""

from coach.backend import Tensor
from coach.env_spec import TensorDict


class NetworkOutputs(TensorDict):
    """Each head's output under the head's name. The usual ones are attributes too."""

    @property
    def policy(self) -> Tensor:
        """[B, P] the parameters of a `Distribution`; or in DDPG, TD3 and NAF, the best action."""
        return self["policy"]

    @property
    def value(self) -> Tensor:
        """[B] state values; or in DDPG, TD3 and SAC, each critic's [B, C] value of the action."""
        return self["value"]

    @property
    def q(self) -> Tensor:
        """[B, A] action values, which are `FORBIDDEN` where an action is masked."""
        return self["q"]

    @property
    def q_copies(self) -> Tensor:
        """[B, K, A] the same from each of K copies of the head. `q` is their mean."""
        return self["q_copies"]

    @property
    def q_atoms(self) -> Tensor:
        """[B, K, A, Z] the Z logits or quantiles behind each value, or the value itself."""
        return self["q_atoms"]
