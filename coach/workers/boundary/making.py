"""Making and closing a user's environments, and refusing those that cannot train correctly."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import gymnasium
from gymnasium import spaces

from coach.errors import ONLY_ONE_AGENT, InputError
from coach.parameters.imports import describe_failure, import_file, is_python_file
from coach.parameters.kinds import is_game
from coach.preprocessing.spaces import Space, leaves
from coach.simulator import Env, Simulator
from coach.workers.boundary.process import current_folder, enter_folder, keeping_process_state
from coach.workers.boundary.results import OLD_INTERFACE, describe
from coach.workers.games.game_env import as_one_env

_open_envs: dict[int, Any] = {}
"""The unwrapped environments in this process that Coach has yet to close, by `id`."""
_folders_of_levels: dict[str, Path | None] = {}
"""Where loading a level's code moved the working folder to. Its environments start there."""
_folders_of_first_envs: dict[int, Path | None] = {}
"""By simulator: where `make_batch` ended, which may have made the first single environment."""

_SHARED = (
    "env.level gave the same environment object twice, so episodes that run side by side would "
    "mix. Have it make a new environment at each call. If there can be only one, set "
    "env.envs_per_worker = 1."
)


def load_simulator(cls: Callable[[Any], Simulator], parameters: Any) -> Simulator:
    """Build a simulator, which may import the user's code, and stay in the working folder."""
    source = _source(parameters)
    if is_python_file(source):  # first, since the simulator may need its relative path afterwards
        with _loading(source):
            import_file(source)
    with _loading(source):
        return cls(parameters)


@contextmanager
def _loading(source: str) -> Iterator[None]:
    home = current_folder()
    try:
        with keeping_process_state():
            yield
    except SystemExit as error:
        raise InputError(f"{source} failed to load: {describe_failure(error)}") from error
    finally:
        if (folder := current_folder()) != home:
            _folders_of_levels[source] = folder
            enter_folder(home)


def make_envs(
    simulator: Simulator, indices: range, closing: ExitStack, *, takes_games: bool = False
) -> list[Env]:
    """Make the environments with these numbers, and have `closing` close them.

    Args:
        takes_games: a game of several agents becomes a `GameEnv`, and is not refused.

    Raises:
        InputError: if one is already in use, or has unfit spaces.
    """
    envs: list[Env] = []
    closer = _Closer()
    for index in indices:
        try:
            env = _make_in_own_folder(simulator, index, takes_games)
        except Exception as error:
            if envs:
                error.add_note(
                    "The environment before it was made. If there can be only one at a time, set "
                    "env.envs_per_worker = 1."
                )
            raise
        _claim(env, closing)
        closing.callback(closer.close, env)
        _require_spaces(env)
        if envs:
            require_same_spaces(envs[0], env)
        envs.append(env)
    return envs


def make_batch(
    simulator: Simulator, count: int, seed: int, closing: ExitStack
) -> gymnasium.vector.VectorEnv[Any, Any, Any] | None:
    """Make and check a simulator's `VectorEnv`, if it has one, and have `closing` close it."""
    home = current_folder()
    enter_folder(_folders_of_levels.get(_source(simulator.parameters)))
    with keeping_process_state():
        batch = simulator.make_batch(count, seed)  # a batch's worker stays where that moves to
    if batch is None:
        _folders_of_first_envs[id(simulator)] = current_folder()
        closing.callback(_folders_of_first_envs.pop, id(simulator), None)
        enter_folder(home)
        return None
    _claim(batch, closing)
    closing.callback(_Closer().close, batch)
    for env in envs_inside(batch):
        _claim(env, closing)
    return batch


def envs_inside(batch: Any) -> Sequence[Env]:
    """The environments of a `SyncVectorEnv`. Other batches have none that can be reached."""
    is_sync = isinstance(batch.unwrapped, gymnasium.vector.SyncVectorEnv)
    return batch.unwrapped.envs if is_sync else ()


def require_same_spaces(first: Any, other: Any) -> None:
    """Raise `InputError` unless one policy can serve both. Observations' bounds may differ."""
    if other.action_space != first.action_space:
        raise _other_spaces("action", first.action_space, other.action_space)
    if _layout(other.observation_space) != _layout(first.observation_space):
        raise _other_spaces("observation", first.observation_space, other.observation_space)


def _other_spaces(role: str, first: Space, other: Space) -> InputError:
    return InputError(
        f"The environments have different spaces: one's {role} space is {first}, and another's is "
        f"{other}. One policy acts in all of them, so give them the same."
    )


def _layout(space: Space) -> list[Any]:
    return [
        (path, (leaf.shape, leaf.dtype) if isinstance(leaf, spaces.Box) else leaf)
        for path, leaf in leaves(space, "observation")
    ]


def _require_spaces(env: Env) -> None:
    for name in ("observation_space", "action_space"):
        space = getattr(env, name, None)
        if isinstance(space, gymnasium.Space):
            continue
        is_old = type(space).__module__.startswith("gym.")
        raise InputError(
            f"The environment's {name} is {describe(space)}, but must be one of gymnasium.spaces. "
            + (OLD_INTERFACE if is_old else "Set it in the constructor.")
        )


def _claim(env: Any, closing: ExitStack) -> None:
    """Refuse an environment that is already in use."""
    inner = getattr(env, "unwrapped", env)
    if id(inner) in _open_envs:
        raise InputError(_SHARED)
    _open_envs[id(inner)] = inner
    closing.callback(_open_envs.pop, id(inner))


def _source(parameters: Any) -> str:
    """The file or module that the level names, or else the level as text."""
    level = str(vars(parameters).get("level"))  # `vars`, so that the field does not count as read
    return level.strip().rpartition(":")[0] or level


def _make_in_own_folder(simulator: Simulator, index: int, takes_games: bool) -> Env:
    """Make an environment. One that changes the working folder keeps that folder for itself."""
    home = current_folder()
    try:
        first_folder = _folders_of_first_envs.pop(id(simulator), None)
        enter_folder(first_folder or _folders_of_levels.get(_source(simulator.parameters)))
        with keeping_process_state():
            env = simulator.make_wrapped(index)
            if is_game(env) and not takes_games:
                env.close()
                raise InputError(f"This level is a game of several agents. {ONLY_ONE_AGENT}")
            if is_game(env):
                env = as_one_env(env, simulator.parameters)
    finally:
        folder = current_folder()
        enter_folder(home)
    return env if folder == home else _InFolder(env, folder)


class _InFolder(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Calls an environment in the working folder that it has moved to."""

    def __init__(self, env: Env, folder: Path | None) -> None:
        super().__init__(env)
        self._folder = folder

    def reset(self, **arguments: Any) -> Any:
        with self._inside():
            return self.env.reset(**arguments)

    def step(self, action: Any) -> Any:
        with self._inside():
            return self.env.step(action)

    def render(self) -> Any:
        with self._inside():
            return self.env.render()

    def close(self) -> None:
        with self._inside():
            self.env.close()

    def get_wrapper_attr(self, name: str) -> Any:
        found = super().get_wrapper_attr(name)
        return self._inside()(found) if callable(found) else found

    @contextmanager
    def _inside(self) -> Iterator[None]:
        home = current_folder()
        enter_folder(self._folder)
        try:
            yield
        finally:
            self._folder = current_folder()
            enter_folder(home)


class _Closer:
    """Closes environments. A failure then loses nothing, so it is a warning, and given once."""

    def __init__(self) -> None:
        self._has_warned = False

    def close(self, env: Any) -> None:
        try:
            env.close()
        except (Exception, SystemExit) as error:
            if not self._has_warned:
                self._has_warned = True
                cause = describe_failure(error)
                print(f"Warning: The environment failed to close: {cause}", file=sys.stderr)
