"""Reading a run folder, for every tool.

`RunReader` takes whatever the folder holds, and imports none of the user's code: the run may be
live, killed or damaged. `SavedRun` adds what is needed to use the run again, and refuses a folder
whose `config.json` is not sound. Neither loads TensorFlow.
"""

import copy
import functools
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import gymnasium
import numpy as np

from coach.env_spec import Array, Arrays
from coach.errors import ONLY_ONE_AGENT, InputError, did_you_mean
from coach.parameters import Preset, stored
from coach.parameters.base import as_json
from coach.parameters.preset import PARTS
from coach.preprocessing.game_interface import GameInterface
from coach.preprocessing.interface import Interface
from coach.runs.counters import RECENT_EPISODES, StepUnit, step_unit
from coach.runs.episode_info import InfoValues
from coach.runs.folder import (
    CHECKPOINTS,
    CONFIG,
    EPISODES,
    EVALUATIONS,
    FORMAT_VERSION,
    GAME_FORMAT_VERSION,
    LOGS,
    MAX_CONFIG_BYTES,
    SIGNALS,
    SUMMARY,
    PathLike,
    as_folder,
    require_known_format,
)
from coach.runs.log_readers import LogReader, open_log, read_points
from coach.runs.relocation import Relocation
from coach.runs.user_files import (
    checksums,
    describe_changes,
    describe_imported_changes,
    imported_checksums,
)
from coach.workers.ids import level_matches

SECONDS_UNTIL_ABANDONED = 60
"""A run that has no summary and no lock counts as live for this long after it last wrote."""
_SECONDS_OF_COPYING = 5
"""Copying a folder may leave its logs this much newer than its summary."""

RunState = Literal["live", "finished", "interrupted", "failed", "unfinished"]


@dataclass(frozen=True)
class LatestFigures:
    """How far a run has come, by the last lines of its logs and by its summary."""

    env_steps: float
    updates: float
    seconds: float
    train_return: float | None
    evaluation_return: float | None


class RunReader:
    """A run folder as it is now. What is missing or damaged in it reads as empty.

    Args:
        folder: the run folder.
        root: a resolved path. A file that a link leads out of it is taken not to exist.
    """

    def __init__(self, folder: Path, root: Path | None = None) -> None:
        self.path = folder
        self._root = root
        self.config: dict[str, Any] = {}
        self.summary: dict[str, Any] = {}
        """Empty until the run ends. A resumed run keeps its earlier one: see `has_ended`."""
        self.damage: dict[str, str] = {}
        """Why `config.json` or `summary.json` cannot be read, by the file's name."""
        self.stamps: dict[str, tuple[int, int]] = {}
        """Each file's time of change in nanoseconds, and its size, at the last `refresh`."""
        self.logs: dict[str, LogReader] = {
            name: open_log(name, functools.partial(self.file, name)) for name in LOGS
        }
        """By file name, for charts: each `read` parses only the new lines, to seven digits.

        Episodes and evaluations have a column `info/NAME` for each entry, NaN where it is missing.
        """
        self._latest: LatestFigures | None = None
        self.refresh()

    def file(self, name: str) -> Path | None:
        """The regular file of this name in the run folder, if there is one that may be read."""
        with suppress(OSError, RuntimeError):  # the second is for a loop of links
            path = (self.path / name).resolve()
            if path.is_file() and (self._root is None or path.is_relative_to(self._root)):
                return path
        return None

    def refresh(self) -> bool:
        """Catch up with the disk, and return whether anything has changed."""
        before = self.stamps
        stamps = {}
        for name in (CONFIG, SUMMARY, *LOGS):
            with suppress(OSError):
                status = (self.path / name).stat()
                stamps[name] = (status.st_mtime_ns, status.st_size)
        if stamps == before:
            return False
        if stamps.get(CONFIG) != before.get(CONFIG):
            self.config = self._read_json(CONFIG)
        if stamps.get(SUMMARY) != before.get(SUMMARY):
            self.summary = self._read_json(SUMMARY)
        self.stamps = stamps
        self._latest = None
        return True

    def _read_json(self, name: str) -> dict[str, Any]:
        self.damage.pop(name, None)
        file = self.file(name)
        if file is None:
            return {}
        try:
            if file.stat().st_size > MAX_CONFIG_BYTES:
                raise ValueError(f"{name} is over {MAX_CONFIG_BYTES >> 20} MB")
            data = json.loads(file.read_bytes())
            if not isinstance(data, dict):
                raise ValueError(f"{name} holds no JSON object")
        except (OSError, ValueError, RecursionError) as error:
            self.damage[name] = f"{type(error).__name__}: {error}"
            return {}
        return data

    # How the run was set up

    @property
    def preset_name(self) -> str:
        return str(self.config.get("preset_name", ""))

    @property
    def is_game(self) -> bool:
        """Whether its environment is a game of several agents."""
        return "game" in self.config

    @property
    def is_from_newer_coach(self) -> bool:
        return (finite_number(self.config.get("format_version")) or 0) > FORMAT_VERSION

    @property
    def recorded_seed(self) -> int | None:
        """The preset's seed, or the one that was drawn if it had none."""
        with suppress(LookupError, TypeError):
            seed: int = self.config["seeds"]["run"]
            return seed if _is_seed(seed) else None
        return None

    @property
    def settings(self) -> dict[str, Any]:
        """The preset's fields as JSON data, by dotted names such as `agent.discount`."""
        preset = self.config.get("preset")
        return dotted_settings(preset) if isinstance(preset, dict) else {}

    def setting(self, name: str) -> Any:
        """One of `settings`. Raises InputError if it is missing."""
        settings = self.settings
        if name not in settings:
            raise InputError(f"{self.path / CONFIG} is damaged: it has no {name}.")
        return settings[name]

    @property
    def is_online(self) -> bool:
        """Whether the agent collected experience. Without a config, the logs tell."""
        collects = self.settings.get("agent.collect_new_data")
        if collects is None:
            return self.latest.env_steps > 0
        return bool(collects)

    @property
    def step_unit(self) -> StepUnit:
        """Whether the run counts environment steps or updates."""
        return step_unit(self.is_online)

    # How it went

    @property
    def last_written(self) -> float:
        """When the run last wrote to its config or its logs, in seconds since the epoch."""
        times = [changed for name, (changed, _) in self.stamps.items() if name != SUMMARY]
        return max(times, default=0) / 1e9

    @property
    def has_ended(self) -> bool:
        """Whether the run has a summary, and has not been resumed since."""
        if not self.summary:
            return False
        summarised = self.stamps[SUMMARY][0] / 1e9
        return summarised + _SECONDS_OF_COPYING > self.last_written

    def state(self, *, is_locked: bool = False) -> RunState:
        """Whether the run is going, or how it ended. A killed run is `'unfinished'`.

        Args:
            is_locked: whether a process is known to hold the folder's lock.
        """
        if is_locked:
            return "live"
        if self.has_ended:
            reason = self.summary.get("stop_reason")
            if reason == "error":
                return "failed"
            return "interrupted" if reason == "interrupted" else "finished"
        if time.time() - self.last_written < SECONDS_UNTIL_ABANDONED:
            return "live"
        return "unfinished"

    def require_finished(self) -> None:
        """Raise InputError unless the summary says that the run reached one of its stop rules."""
        if SUMMARY in self.damage:
            raise InputError(f"{self.path} is damaged ({self.damage[SUMMARY]}).")
        if SUMMARY not in self.stamps:
            raise InputError(f"{self.path} has not finished.")
        reason = self.summary.get("stop_reason")
        if reason is None:
            raise InputError(f"{self.path} is damaged ({SUMMARY} has no stop_reason).")
        if reason in ("error", "interrupted"):
            raise InputError(f"{self.path} did not finish: its stop_reason is {reason!r}.")

    @property
    def latest(self) -> LatestFigures:
        """The run's latest figures. Only the ends of the logs are read, whatever their size."""
        if self._latest is None:
            tails = {name: self.logs[name].tail() for name in (EPISODES, EVALUATIONS, SIGNALS)}
            summary = self.summary if self.has_ended else {}

            def furthest(column: str) -> float:
                values = [_mean_of_last(tail, column) for tail in tails.values()]
                values.append(summary.get(column))
                return max(finite_number(value) or 0 for value in values)

            self._latest = LatestFigures(
                env_steps=furthest("env_steps"),
                updates=furthest("updates"),
                seconds=furthest("seconds"),
                train_return=_mean_of_last(tails[EPISODES], "return", RECENT_EPISODES),
                evaluation_return=_mean_of_last(tails[EVALUATIONS], "return"),
            )
        return self._latest

    def summary_info(self, key: str = "evaluation_info") -> InfoValues:
        """The summary's means of `info`: `'evaluation_info'` or `'train_info'`."""
        stored = self.summary.get(key)
        if not isinstance(stored, dict):
            return {}
        numbers = {name: finite_number(value) for name, value in stored.items()}
        return {name: value for name, value in numbers.items() if value is not None}

    def points(self, log: str, x: str, y: str) -> tuple[Array, Array]:
        """Two columns of a log such as `EPISODES`, exactly, from the lines that have both."""
        if self.file(log) is None:
            return np.empty(0), np.empty(0)
        return read_points(self.path / log, x, y)


class MissingAgentError(InputError):
    """A game's run has no network for the agent that was asked for."""


class SavedRun(RunReader):
    """A run with a sound `config.json`, from which its preset and spaces can be built again.

    Raises:
        InputError: if the folder holds no run, or its config is damaged or of a later format.
    """

    policy_name: str | None = None
    """In what `for_agent` returns for a game: the name for `Checkpoint.of_policy`."""

    def __init__(self, folder: PathLike) -> None:
        path = as_folder(folder)
        super().__init__(path.parent if path.name == CHECKPOINTS else path)
        if self.file(CONFIG) is None:
            inside = sorted(self.path.glob(f"*/{CONFIG}"))
            hint = f" Did you mean {inside[-1].parent}?" if inside else ""
            raise InputError(f"{self.path} is not a run folder: it has no {CONFIG}.{hint}")
        if CONFIG in self.damage:
            raise self._damaged(self.damage[CONFIG])
        with self._reading_config():
            require_known_format(self.config["format_version"], FORMAT_VERSION, self.path / CONFIG)
            if self.is_game:
                version = self.config["game"]["format_version"]
                require_known_format(version, GAME_FORMAT_VERSION, self.path / CONFIG)
            self.seed: int = self.config["seeds"]["run"]
            if not _is_seed(self.seed):
                raise ValueError(
                    f"seeds.run is {self.seed!r:.40}, and not a whole number from 0 up"
                )

    @property
    def has_saved(self) -> bool:
        """Whether the run has had a checkpoint, even if the file has since been lost.

        A run that has trained must not be taken for one that was killed as it began.
        """
        if any(path.stem != "best" for path in self.path.glob(f"{CHECKPOINTS}/*.npz")):
            return True
        if "env_steps" in self.summary:
            return bool(self.summary["env_steps"] or self.summary.get("updates"))
        return any(path.read_bytes().count(b"\n") > 1 for path in self.path.glob("*.csv"))

    @property
    def initial_weights_folder(self) -> str | None:
        """The folder that `-crd` named when the run began."""
        with self._reading_config():
            source = self.config["preset"]["checkpoint_restore_dir"]
            return self.relocation.locate(source) if source else None

    @property
    def dataset_name(self) -> str | None:
        """The stored `agent.load_memory_from_file_path`, as it is to be read now."""
        with self._reading_config():
            name = self.config["preset"]["agent"]["load_memory_from_file_path"]
            if not name:
                return None
            if Path(name).suffix:  # `demo.p`, in a preset for Coach 0.9, means the folder `demo`
                folder = str(Path(name).with_suffix(""))
                if self.relocation.exists(folder) and not self.relocation.exists(name):
                    name = folder
            return self.relocation.locate(name)

    @property
    def relocation(self) -> Relocation:
        """Finds the files that the run names, also if its project has been moved or copied."""
        with self._reading_config():
            old_folder = self.config.get("run_folder")
            return Relocation(
                Path(self.config["working_folder"]).absolute(),
                None if old_folder is None else Path(old_folder),
                self.path.resolve(),
            )

    def file_changes(self, preset: Preset) -> list[str]:
        """A sentence for each of the user's files that is not what or where it was."""
        with self._reading_config():
            named = checksums(as_json(preset))
            return [
                *describe_changes(self.config.get("file_checksums", {}), named, self.relocation),
                *describe_imported_changes(
                    self.config.get("imported_checksums", {}),
                    imported_checksums(named),
                    self.relocation,
                ),
            ]

    def preset(self, *, with_environment: bool = True, needs_level: bool = True) -> Preset:
        """The run's preset. This imports any classes of the user's that it names.

        Args:
            with_environment: if False, the environment's classes need not be importable.
            needs_level: False if the caller sets another `env.level`.
        """
        with self._reading_config():
            config = self.relocation.locate_in(
                {key: self.config.get(key) for key in ("preset", "registered_in")}
            )
            preset = stored.restore(
                self.config | config, with_environment=with_environment, needs_level=needs_level
            )
            preset.checkpoint_restore_dir = None  # the run has weights of its own now
            vars(preset.agent)["load_memory_from_file_path"] = self.dataset_name
            if with_environment:
                _locate_level(vars(preset.env), config["registered_in"])
            return preset

    def with_own_embedders(self, preset: Preset) -> Preset:
        """Change `preset` so that its default embedders are those that the run was made with."""
        with self._reading_config():
            stored.keep_embedders(preset, self.config)
        return preset

    def interface(self) -> Interface:
        """The spaces of the run's one agent. A game is refused: see `for_agent`."""
        if self.is_game:
            raise InputError(f"{self.path} is of a game of several agents. {ONLY_ONE_AGENT}")
        return self.stored_interface()

    def stored_interface(self) -> Interface:
        """The spaces of the run's environment, which for a game is a `GameInterface`."""
        with self._reading_config():
            cls = GameInterface if self.is_game else Interface
            interface = cls.from_json(self.config["interface"])
            if not isinstance(interface.masked, bool):
                raise ValueError(f"interface.masked is {interface.masked!r:.40}")
            return interface

    @property
    def policies(self) -> dict[str, dict[str, Any]]:
        """What `PolicyPlan.to_json` gave for each of a game's policies."""
        with self._reading_config():
            found = self.config["game"]["policies"] if self.is_game else {}
            for name, policy in found.items():
                if not policy.keys() >= {"seats", "agent_ids", "learns"}:
                    raise ValueError(f"the policy {name!r:.40} is incomplete")
            return dict(found)

    @property
    def policy_entries(self) -> dict[str, Any]:
        """The preset's `policies` as JSON data, with its files where they are now."""
        with self._reading_config():
            return dict(self.relocation.locate_in(self.config["preset"].get("policies", {})))

    def for_agent(self, agent: str | None) -> Self:
        """One agent of a game, as a single-agent run: with its policy's preset, and its spaces.

        Its weights are `Checkpoint.of_policy(policy_name)`. A single-agent run returns itself.

        Args:
            agent: its name. Where a policy plays all its agents alike, the policy's name will do;
                and None, if that is the only policy that learns.
        """
        game = self.stored_interface()
        if not isinstance(game, GameInterface):
            if agent is not None:
                raise InputError(f"{self.path} has one agent, so there is no {agent!r} to choose.")
            return self
        with self._reading_config():
            name, position = self._find_agent(game, None if agent is None else str(agent))
            policy = self.policies[name]
            if "preset" not in policy:
                raise MissingAgentError(
                    f"In {self.path}, a script played {agent!r}, and no network."
                )
            interface = game.seats[policy["seats"][position]].to_json()
            if agent_id := policy["agent_ids"][position]:
                interface["agent_id"] = agent_id
            own = {key: policy[key] for key in ("preset_name", "preset_classes", "preset")}
        view = copy.copy(self)
        view.config = self.config | own | {"interface": interface}
        del view.config["game"]
        view.policy_name = name
        return view

    def _find_agent(self, game: GameInterface, agent: str | None) -> tuple[str, int]:
        """The name of an agent's policy, and the agent's position among that policy's seats."""
        policies = self.policies
        for name, policy in policies.items():
            agents = [game.agents[seat] for seat in policy["seats"]]
            if agent in agents:
                return name, agents.index(agent)
        learners = [name for name, policy in policies.items() if policy["learns"]]
        for name, policy in policies.items():
            is_meant = agent == name or game.is_anonymous or (agent is None and learners == [name])
            if is_meant and not any(policy["agent_ids"]):
                return name, 0
        problem = "is of a game, so name an agent (--agent, or agent= in Python)"
        if agent is not None:
            problem = f"has no agent {agent!r}"
        hint = did_you_mean(agent or "", game.agents)
        names = ", ".join(game.agents[:20])
        raise MissingAgentError(f"{self.path} {problem}.{hint} It has: {names}.")

    @contextmanager
    def _reading_config(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (
            OSError,
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
            OverflowError,
            RecursionError,
        ) as error:
            raise self._damaged(f"{type(error).__name__}: {error}") from error

    def _damaged(self, cause: str) -> InputError:
        return InputError(f"{self.path / CONFIG} is damaged, or is not Coach's ({cause}).")


def find_runs(folder: Path, depth: int) -> Iterator[Path]:
    """`folder` if it holds a run, or else the run folders up to `depth` levels beneath it."""
    try:
        if (folder / CONFIG).is_file():
            yield folder
        elif depth:
            for child in filter(Path.is_dir, folder.iterdir()):
                yield from find_runs(child, depth - 1)
    except OSError as error:
        raise InputError(f"Cannot read {folder}: {error.strerror}.") from error


def dotted_settings(preset: dict[str, Any]) -> dict[str, Any]:
    """Flatten a stored preset, so that `preset['agent']['discount']` is at `agent.discount`."""
    settings: dict[str, Any] = {}
    for name, value in preset.items():
        if name in PARTS and isinstance(value, dict):
            settings |= {f"{name}.{field}": item for field, item in value.items()}
        else:
            settings[name] = value
    return settings


def finite_number(value: Any) -> float | None:
    """A value from a JSON file as a float, or None if it is not a finite number."""
    if isinstance(value, int | float) and abs(value) < 1e300:
        return float(value)
    return None


def _is_seed(value: Any) -> bool:
    return type(value) is int and 0 <= value < 2**63


def _mean_of_last(table: Arrays, column: str, count: int = 1) -> float | None:
    values = table.get(column, np.empty(0))
    values = values[np.isfinite(values)][-count:]
    return float(values.mean(dtype=float)) if values.size else None


def _locate_level(fields: dict[str, Any], registered_in: str | None) -> None:
    """Prefix the level with the file that registers it, if gymnasium does not know it yet."""
    if not registered_in:
        return
    if not any(level_matches(fields["level"], spec) for spec in gymnasium.registry.values()):
        fields["level"] = f"{registered_in}:{fields['level']}"
