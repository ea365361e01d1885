"""The fields that agents and their networks read."""

from collections.abc import Callable, Iterator
from typing import Annotated, Any, TypeAlias

from coach.parameters.base import Parameters
from coach.parameters.enums import EmbedderComplexity, InputTypes, MiddlewareTypes, OutputTypes
from coach.parameters.kinds import (
    Count,
    Fraction,
    Layers,
    Natural,
    NonNegative,
    OneOf,
    Positive,
    Range,
)

Activation: TypeAlias = Annotated[str, OneOf("relu", "tanh", "sigmoid", "elu", "selu", "none")]
Initializer: TypeAlias = Annotated[str, OneOf("glorot", "orthogonal", "normalized", "uniform")]
EPISODE_RESCALERS = (
    "TOTAL_RETURN",
    "FUTURE_RETURN",
    "FUTURE_RETURN_NORMALIZED_BY_EPISODE",
    "FUTURE_RETURN_NORMALIZED_BY_TIMESTEP",
)
CRITIC_RESCALERS = ("A_VALUE", "GAE", "Q_VALUE", "TD_RESIDUAL", "DISCOUNTED_TD_RESIDUAL")
Rescaler: TypeAlias = Annotated[str, OneOf(*EPISODE_RESCALERS, *CRITIC_RESCALERS)]


class AgentParameters(Parameters):
    """What all agents share. A subclass adds `type`: an agent's class name, or the class."""

    # The network

    input_types: dict[str, InputTypes | type] = {"observation": InputTypes.Observation}
    """Each part of the observation gets a fitting embedder, unless it is given a Keras layer class
    here. `InputTypes.Measurements` adds the simulator's measurements as an input of that name."""
    output_types: list[OutputTypes | type] = [OutputTypes.Q]
    """The heads."""
    middleware_type: MiddlewareTypes | type = MiddlewareTypes.FC
    """The block between embedders and heads, or a Keras layer class. `LSTM` adds cells."""
    lstm_units: Count = 256
    """The number of those cells."""
    lstm_after_own_middleware: bool = False
    """Add those cells after your own class too."""
    loss_weights: list[NonNegative] = [1.0]
    """The weight of each head's loss."""
    stop_gradients_from_head: list[bool] = [False]
    """For each head: keep its loss from training the layers below."""
    embedder_complexity: EmbedderComplexity = EmbedderComplexity.Shallow
    """Three convolutions or a dense layer of 256; or eight convolutions or three layers of 128."""
    embedder_layers: Layers | None = None
    """Replaces the embedders' layers. An int is a dense layer, `(filters, kernel, stride)` a
    convolution, and `[]` none. Vectors skip the convolutions."""
    middleware_layers: list[Count] | None = None
    """Replaces the middleware's dense layer of 512. An LSTM comes after these."""
    head_layers: list[Count] = []
    """Dense layers that each head has before its output."""
    middleware_normalization: Annotated[str, OneOf("layer", "batch")] | None = None
    """Normalise each dense layer of the middleware before its activation."""
    residual_middleware: bool = False
    """Add the input of each dense layer of the middleware to its output, from the second layer on.
    They must all have one size."""
    layer_arguments: dict[str, dict[str, Any]] = {}
    """Keyword arguments for your own Keras layer classes, under the name of the input that each
    embeds, or under `'middleware'`."""
    network_inputs: dict[str, list[str]] = {}
    """The inputs that the network below a head embeds, under the head's name, such as `'policy'`
    or `'value'`. A head that is not named gets all. Heads that share their layers share this."""
    residual_stages: list[Count] | None = None
    """The channels of each stage of IMPALA's residual embedder, which then serves for images."""
    pool_image_features: bool = False
    """Keep only each filter's largest response to an image, wherever it lies. What is learned in
    one place then holds in all."""
    activate_embedder_output: bool = True
    """`False` leaves an embedder's last layer linear."""
    frame_differences: bool = False
    """Add each stacked frame less the next one as further channels."""
    hidden_layers_activation_function: Activation | Callable[..., Any] = "relu"
    """The activation in embedders and middleware."""
    use_separate_networks_per_head: bool = False
    """Give each head embedders and middleware of its own."""
    num_output_head_copies: Count = 1
    """Copies of a Q head, each with its own targets."""
    input_rescaler: Positive = 255.0
    """The divisor of pixels."""
    center_pixels: bool = False
    """Subtract mid-grey from pixels before the division."""
    weight_initializer: Initializer = "glorot"
    """How weights start. `'normalized'` gives each unit's weights a length of 1. `'uniform'` is
    PyTorch's default, within ±1/√fan_in for biases too; other biases start at 0."""
    convolution_initializer: Initializer | None = None
    """The same for convolutions, if they differ."""
    hidden_gain: Positive | None = None
    """The scale at which hidden layers start. `None` is √2 if orthogonal, and otherwise 1."""
    value_output_gain: Positive = 1.0
    """The scale at which a critic's last layer starts."""
    use_measurements: bool = False
    """Without effect: the network sees measurements through `input_types`."""
    use_accumulated_reward_as_measurement: bool = False
    """Append the episode's raw return so far to the measurements."""
    add_a_normalized_timestep_to_the_observation: bool = False
    """Without effect."""

    # Learning

    optimizer_type: Annotated[str, OneOf("Adam", "RMSProp", "LBFGS")] | type = "Adam"
    """Or a Keras optimizer class."""
    adam_epsilon: Positive = 1e-8
    """Adam's ε."""
    rmsprop_decay: Fraction = 0.9
    """The decay of RMSProp's mean square."""
    rmsprop_epsilon: Positive = 0.01
    """RMSProp's ε, which is added under the root."""
    l2_regularization: NonNegative = 0
    """Adds this times ½Σw² to the loss, over weights but not biases."""
    replace_mse_with_huber_loss: bool = False
    """Regress with the Huber loss (δ = 1) in place of the squared error."""
    discount: Fraction = 0.99
    """γ, for each step."""
    info_keys: list[str] = []
    """Numbers in each step's `info` that the agent wants in its batches, such as `'cost'`."""
    standardize_rewards: bool = False
    """Divide rewards by the running std of the discounted return."""
    reward_std_discount: Fraction | None = None
    """The discount of that return; `None` is `discount`."""
    reward_std_spans_episodes: bool = False
    """Let that return run on through the ends of episodes."""
    max_pass_size: Count | None = None
    """Split a larger minibatch into passes of at most this many steps, and add their gradients.
    It saves memory, and changes the update only where it cuts an LSTM's sequence."""
    async_training: bool = False
    """Without a seed, act for whichever workers are ready, so that a slow one holds nobody up.
    A2C and PPO do so regardless, and then wait for all to have their share of the rollout."""
    num_consecutive_playing_steps: Count = 1
    """Steps, over all environments, between rounds of learning."""
    num_consecutive_training_steps: Count = 1
    """Updates in each round of learning from replay."""
    optimization_epochs: Count = 1
    """Passes over each rollout."""
    step_until_collecting_full_episodes: bool = False
    """Play on to the end of each episode before learning."""
    episodes_per_rollout: Count | None = None
    """With that, start exactly this many episodes, whatever their steps."""
    sequence_length: Count = 16
    """The most consecutive steps that stay together when an LSTM's steps are shuffled or drawn."""
    burn_in_steps: Natural = 8
    """Steps before a replayed sequence that only bring the LSTM's state up to date."""

    # Policy gradients

    policy_gradient_rescaler: Rescaler = "A_VALUE"
    """The weight on log π. The page on agents lists the choices."""
    use_vtrace: bool = False
    """Estimate advantages and returns by IMPALA's V-trace, which corrects for workers that lag."""
    gae_lambda: Fraction = 0.96
    """λ of `'GAE'`."""
    estimate_value_using_gae: bool = False
    """With `'GAE'`, train the critic on advantage plus value, not on the bootstrapped return."""
    num_steps_between_gradient_updates: Count = 20000
    """The most steps in a fragment. An episode's end closes a fragment too."""
    apply_gradients_every_x_episodes: Count = 5
    """Fragments joined into one update."""
    beta_entropy: NonNegative = 0
    """The weight of the entropy bonus."""
    final_beta_entropy: NonNegative | None = None
    """Where that weight ends, moving linearly over `schedule_steps`."""
    policy_lag_clip: Positive | None = None
    """Other updates move the policy between acting and learning. Correct for that with the
    likelihood ratio, clipped at 1 ± this. `None` is the plain policy gradient."""
    standardize_advantages: bool = False
    """Standardise advantages over all the fragments that are learned from together."""
    min_advantage_std: NonNegative = 0
    """Divide by no less than this when standardising. While all goes well, advantages are mostly
    the critic's noise, which should not weigh as much as a crash."""
    max_policy_kl: Positive | None = None
    """Lower the learning rate while the policy moves further than this, in nats, between acting
    and learning. It returns to `learning_rate` when the policy calms down."""
    policy_std_bounds: tuple[Positive, Positive] | None = None
    """Keep a continuous policy's std in this range, as shares of the action's half-range."""
    policy_std_is_exponential: bool = False
    """The `Pi` head gives a log std, clipped to those bounds. Otherwise its std is a sigmoid
    between them, or a softplus without them."""
    initial_policy_std: Positive = 0.5
    """Where that std starts."""
    squash_policy_mean: bool = True
    """Pass a continuous policy's mean through tanh. Otherwise it is linear."""
    action_bounds_penalty: NonNegative = 0
    """The weight of the squared distance by which a linear mean leaves the action's bounds."""
    policy_output_gain: Positive = 1.0
    """The scale at which the policy's last layer starts. Small means a near-uniform policy."""

    # PPO

    target_kl_divergence: Positive = 0.01
    """The KL that the penalty aims at, in nats."""
    initial_kl_coefficient: NonNegative = 1.0
    """The KL penalty's first weight."""
    high_kl_penalty_coefficient: NonNegative = 1000
    """The weight on KL beyond twice the aim."""
    value_targets_mix_fraction: Fraction = 0.1
    """Without effect: it belonged to LBFGS."""
    clip_likelihood_ratio_using_epsilon: Positive | None = None
    """The clip range; `None` is off."""
    final_clip_epsilon: NonNegative | None = None
    """Where the clip range ends, moving linearly over `schedule_steps`."""
    use_kl_regularization: bool = True
    """Add the KL penalty."""
    value_clip_range: Positive | None = None
    """How far a value may move from its old one before the critic's loss stops pulling."""
    normalize_values: bool = False
    """The critic predicts the return divided by its running std."""
    rescale_value_head: bool = True
    """With that, correct the critic's last layer whenever the std changes, so that its predictions
    stay as they were (PopArt; van Hasselt et al., 2016)."""
    recompute_advantages: bool = False
    """Compute values and advantages anew before each epoch."""
    standardize_minibatch_advantages: bool = False
    """Standardise advantages within each minibatch."""

    # Phasic policy gradient

    rollouts_per_auxiliary_phase: Count = 16
    """Rollouts that are stored for each auxiliary phase."""
    max_auxiliary_phases: Natural | None = None
    """The most auxiliary phases in a run."""
    auxiliary_epochs: Count = 6
    """Passes over the stored rollouts."""
    auxiliary_batch_size: Count = 256
    """Steps in each update of that phase."""
    policy_cloning_weight: NonNegative = 1.0
    """The weight of the KL that holds the policy in place during that phase."""
    augment_auxiliary_images: bool = False
    """In that phase, shift a third of the images, and cover a patch in another third."""

    # Replay and targets

    num_episodes_in_experience_replay: Count = 200
    """Capacity in episodes."""
    num_transitions_in_experience_replay: Natural | None = None
    """Capacity in transitions, which wins when set; 0 is unlimited. An episode's last observation
    takes the room of one. No replay takes more than half of the memory."""
    n_step: Annotated[int, Range(-1)] = -1
    """Rewards in a target before it bootstraps; -1 is one. For `MMC`, `PAL` and `NEC` it is the
    steps in the stored return, and -1 is to the episode's end."""
    bootstrap_total_return_from_old_policy: bool = False
    """Finish n-step returns with the best Q recorded while acting."""
    num_steps_between_copying_online_weights_to_target: Count = 1000
    """Environment steps between updates of the target network."""
    rate_for_copying_weights_to_target: Fraction = 1.0
    """τ in target ← τ·online + (1−τ)·target."""
    monte_carlo_mixing_rate: Fraction = 0.1
    """The Monte Carlo return's share in the target."""
    targets_horizon: Annotated[str, OneOf("1-Step", "N-Step")] = "N-Step"
    """The target of n-step Q-learning."""
    load_memory_from_file_path: str | None = None
    """The folder of a dataset, which fills the replay before training."""
    collect_new_data: bool = True
    """`False` learns from that dataset without playing, and steps then count updates."""
    held_out_share: Annotated[float, Range(0, 0.9)] = 0.1
    """The share of the dataset's episodes on which `BC` only measures its loss."""
    prioritized_replay: bool = False
    """Draw transitions by the size of their last error (Schaul et al., 2016)."""
    priority_exponent: Fraction = 0.5
    """α: the chance of a draw follows the error to this power."""
    importance_exponent: Fraction = 0.4
    """β: how far the loss makes up for those chances."""
    final_importance_exponent: Fraction | None = None
    """Where β ends, moving linearly over `schedule_steps`."""

    # Q-learning

    double_targets: bool = False
    """The online network picks the next action, and the target network values it."""
    dueling: bool = False
    """Split any Q head into the state's value and the actions' advantages."""
    dueling_units: Count = 256
    """The hidden layer of each of those two towers, in `DFP` too."""
    noisy_layers: bool = False
    """Put learned noise on the Q head's weights. Evaluation has none."""
    atoms: Count = 51
    """The returns or quantiles that make up a distribution."""
    v_min: float = -10.0
    """The lowest of those returns."""
    v_max: float = 10.0
    """The highest."""
    pal_alpha: Fraction = 0.9
    """The share of the gap to the best action by which `PAL` lowers a target."""
    persistent_advantage_learning: bool = False
    """Use the gap of the same action in the next state, where that is smaller."""

    # DDPG, TD3 and SAC

    num_critics: Count = 1
    """Critics, of which the lowest value counts."""
    share_embedders: bool = False
    """The actor and all critics use one set of embedders, which only the critics train."""
    actor_learning_rate: Positive | None = None
    """The actor's, where it differs. Schedules and decay scale it like `learning_rate`."""
    policy_delay: Count = 1
    """Updates of the critics for each one of the actor."""
    target_policy_noise: NonNegative = 0
    """The std of the noise on the target's action, as a share of the half-range."""
    target_policy_noise_clip: Positive = 0.5
    """The limit of that noise."""
    initial_entropy_temperature: Positive = 1.0
    """α, the weight of `SAC`'s entropy."""
    learn_temperature: bool = True
    """Move α so as to hold the entropy at `target_entropy`."""
    target_entropy: float | None = None
    """In nats, for actions from −1 to 1. `None` is −1 for each dimension."""

    # Direct future prediction

    num_predicted_steps_ahead: Annotated[int, Range(1, 12)] = 6
    """The number of offsets: 1, 2, 4 steps and so on."""
    goal_vector: list[float] = [1.0, 1.0]
    """The weight of each measurement."""
    future_measurements_weights: list[float] = [0.5, 0.5, 1.0]
    """The weights of the last offsets."""
    measurement_scale: Positive = 1.0
    """The divisor of the changes that are predicted."""

    # Neural episodic control

    dnd_size: Count = 500000
    """Entries for each action."""
    l2_norm_added_delta: Positive = 0.001
    """δ in the kernel."""
    new_value_shift_coefficient: Fraction = 0.1
    """The update rate of a known key."""
    number_of_knn: Count = 50
    """Neighbours in a lookup."""
    DND_key_error_threshold: NonNegative = 0.01
    """The distance within which keys are equal."""

    # Kept so that presets written for Coach 0.9 load

    agent: str = ""
    """Without effect."""
    update_evaluation_agent_network_after_every_num_steps: Natural = 3000
    """Without effect: evaluation uses the current weights."""
    neon_support: bool = False
    """Without effect."""
    tensorflow_support: bool = True
    """Without effect."""
    shared_optimizer: bool = True
    """Without effect: there is one optimizer."""
    share_statistics_between_workers: bool = True
    """Without effect: there is one set of statistics."""

    _has_replay = True
    _explores_by: tuple[str, ...] = ()
    """The exploration policies that this class's own agent can learn from, if it explores."""

    def _mistakes(self) -> Iterator[str]:
        if self.optimizer_type == "LBFGS":
            yield "agent.optimizer_type 'LBFGS' cannot learn from minibatches. Use 'Adam'."
        heads = len(self.output_types)
        if len(self.loss_weights) != heads:
            yield f"agent.loss_weights needs one entry for each of the {heads} output_types."
        if len(self.stop_gradients_from_head) != heads:
            yield f"agent.stop_gradients_from_head needs one entry for each of the {heads} heads."
        if heads > 1 and self.use_separate_networks_per_head and any(self.stop_gradients_from_head):
            yield (
                "With agent.use_separate_networks_per_head, nothing would train the layers below a "
                "head in agent.stop_gradients_from_head. Turn one of the two off."
            )
        if self.load_memory_from_file_path is not None and not self._has_replay:
            yield "This agent has no replay for agent.load_memory_from_file_path to fill."
        if self.n_step == 0:
            yield "agent.n_step is 0, but must be -1, or 1 or more."
        if not self.collect_new_data and not self.load_memory_from_file_path:
            yield "Without play the agent needs a dataset: set agent.load_memory_from_file_path."
        is_dense = [isinstance(layer, int) for layer in self.embedder_layers or []]
        if is_dense != sorted(is_dense):
            yield "agent.embedder_layers has a convolution after a dense layer: put it before."
        if self.episodes_per_rollout and not self.step_until_collecting_full_episodes:
            yield "agent.episodes_per_rollout needs agent.step_until_collecting_full_episodes."
        if self.policy_std_bounds:
            low, high = self.policy_std_bounds
            if not low < self.initial_policy_std < high:
                yield (
                    f"agent.initial_policy_std ({self.initial_policy_std}) must lie strictly "
                    f"between the agent.policy_std_bounds ({low} and {high})."
                )
