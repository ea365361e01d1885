"""Parameters of the game simulators."""

from collections.abc import Iterator
from typing import Annotated

from coach.parameters.environments import EnvironmentParameters
from coach.parameters.kinds import Fraction, Natural, OneOf


class Atari(EnvironmentParameters):
    """Atari 2600 games, through ale-py."""

    type = "Gym"
    desired_observation_width = 84
    desired_observation_height = 84
    reward_clipping_min = -1.0
    reward_clipping_max = 1.0
    random_initialization_steps = 30

    life_loss_ends_episode: bool = True
    """A lost life ends the episode for learning. The game goes on, and is scored as a whole."""
    fire_after_reset: bool = False
    """Press FIRE once at the start of a game, and after a lost life that ends an episode."""
    sticky_action_probability: Fraction | None = None
    """The probability, in each frame, that the previous action is repeated. `None` follows the
    level: 0.25 for the v5 and v0 ids, and otherwise 0."""
    max_pool_frames: bool | None = None
    """Observe the maximum of a step's last two frames, since sprites flicker. `None` follows the
    level: on, except for ids such as `PongDeterministic-v4` and `Pong-v4`."""


class Doom(EnvironmentParameters):
    """ViZDoom. `level` is a scenario or a `.cfg` file, and `arguments` overrides its settings."""

    type = "Doom"
    observation_stack_size = 3


class Procgen(EnvironmentParameters):
    """The 16 procedurally generated games of Procgen, in colour, through envpool."""

    type = "Procgen"
    level = "coinrun"
    frame_skip = 1
    observation_stack_size = 1
    desired_observation_width = None
    desired_observation_height = None
    grayscale = False

    distribution_mode: Annotated[str, OneOf("easy", "hard", "extreme", "memory", "exploration")] = (
        "easy"
    )
    """The distribution of levels. Every game has `'easy'` and `'hard'`, and only some have
    `'extreme'`, `'memory'` or `'exploration'`."""
    num_levels: Natural = 0
    """The number of distinct levels. 0 is no limit."""
    start_level: Natural = 0
    """The seed of the first of those levels."""
    center_agent: bool = True
    """In games that scroll, follow the player. Otherwise show the whole level."""
    paint_vel_info: bool = False
    """Paint the player's velocity in the top left corner, in the games that support it."""
    use_generated_assets: bool = False
    """Draw random shapes in place of the designed sprites."""
    use_sequential_levels: bool = False
    """Finishing a level leads to the next, in the same episode. Games then step one by one."""
    use_backgrounds: bool = True
    """Draw pictures behind the level. Otherwise the background is black."""
    use_monochrome_assets: bool = False
    """Draw plain rectangles in place of sprites."""
    restrict_themes: bool = False
    """In games whose sprites have several themes, use only one."""

    def _mistakes(self) -> Iterator[str]:
        yield from super()._mistakes()
        if self.start_level and not self.num_levels:
            yield "env.start_level does nothing while env.num_levels is 0. Set that too."
        if self.start_level + self.num_levels >= 2**31:
            yield f"env.start_level + env.num_levels must be below {2**31}."
