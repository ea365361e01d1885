"""A head for each value of a command (Codevilla et al., 2018, arXiv:1710.02410)."""

import functools

from coach.backend import Tensor, Tensors, tf
from coach.env_spec import EnvironmentSpec
from coach.errors import InputError
from coach.networks.heads import Head
from coach.networks.layers import LayerFactory
from coach.parameters import AgentParameters


class BranchedHead(Head):
    """A copy of a policy head, with its hidden layers, for each value of one Discrete input.

    In each row only the copy of that row's value acts, and only that one gets a gradient.

    Args:
        cls: the head to copy.
        selector: the name of the input.
        hidden_sizes: those of the dense layers before each copy.
    """

    output_name = "policy"

    def __init__(
        self,
        env_spec: EnvironmentSpec,
        agent: AgentParameters,
        make: LayerFactory,
        cls: type[Head],
        selector: str,
        hidden_sizes: list[int],
    ) -> None:
        super().__init__(env_spec, agent, make)
        if cls.input_names or cls.takes_noise:
            raise InputError(
                f"agent.branch_policy_by cannot copy {cls.__name__}, which takes more than "
                "features. Make the branches in that head."
            )
        options = env_spec.discrete_input(selector, "agent.branch_policy_by").options
        self.input_names = (selector,)
        self.hidden = [make.hidden(hidden_sizes) for _ in range(options)]
        self.branches = [cls(env_spec, agent, make) for _ in range(options)]

    def call(self, features: Tensor, legal: Tensor | None, observations: Tensors) -> Tensor:
        options = len(self.branches)
        one_hot = observations[self.input_names[0]][:, -options:]  # the newest of a stack
        is_chosen = tf.cast(one_hot, tf.bool)
        policy = self._run_branch(0, features, legal)
        for index in range(1, options):
            branch = self._run_branch(index, features, legal)
            where_chosen = functools.partial(tf.where, is_chosen[:, index : index + 1])
            policy = tf.nest.map_structure(where_chosen, branch, policy)  # a head may give a dict
        return policy

    def _run_branch(self, index: int, features: Tensor, legal: Tensor | None) -> Tensor:
        for layer in self.hidden[index]:
            features = layer(features)
        return self.branches[index](features, legal=legal)
