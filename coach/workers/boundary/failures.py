"""Turning all that an environment raises, also by `sys.exit`, into an error that explains it."""

import re
import sysconfig
import traceback

from coach.errors import BadValueError, CoachError, InputError, RunError, WorkerError
from coach.workers.boundary.results import OLD_INTERFACE

_LIBRARIES = (*map(sysconfig.get_path, ("stdlib", "purelib", "platlib")), "<")
_METHODS = ("reset", "step")
_OLD_RESET = re.compile(r"reset\(\) got an unexpected keyword argument '(seed|options)'")
_OLD_RESULT = re.compile(r"values to unpack \(expected (2|5, got 4)")


class EnvCallError(RunError):
    """A method that `call_envs` called has raised. Its worker lives on."""


def explain_failure(where: str, error: BaseException) -> CoachError:
    """Return the error that the user is to see for one that came out of an environment.

    A `WorkerError` has its worker replaced. The other kinds end the run.
    """
    if isinstance(error, InputError | BadValueError | EnvCallError):
        return error
    if isinstance(error, RunError):  # an adapter has explained it
        return WorkerError(str(error))
    if _shows_old_interface(error):
        return InputError(f"The environment does not fit gymnasium ({error}). {OLD_INTERFACE}")
    if isinstance(error, SystemExit):
        return WorkerError(
            f"The environment tried to end the program in {where}. To end an episode, return "
            f"terminated or truncated.\n\n{format_traceback(error)}"
        )
    return WorkerError(f"The environment failed in {where}:\n\n{format_traceback(error)}")


def format_traceback(error: BaseException) -> str:
    """An exception's traceback, without Coach's frames if it passes through the user's code."""
    report = traceback.TracebackException.from_exception(error)
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    modules = [frame.f_globals.get("__name__", "") for frame in frames]
    pairs = zip(report.stack, modules, strict=False)
    others = [entry for entry, module in pairs if not module.startswith("coach.")]
    if any(not entry.filename.startswith(_LIBRARIES) for entry in others):
        report.stack[:] = others
    return "".join(report.format()).rstrip()


def _shows_old_interface(error: BaseException) -> bool:
    """Whether `reset` took no seed, or one of gymnasium's wrappers got too few values."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    module = frames[-1].f_globals.get("__name__", "") if frames else ""
    if isinstance(error, TypeError):
        return bool(_OLD_RESET.search(str(error)))
    is_in_wrapper = module.startswith("gymnasium.") and frames[-1].f_code.co_name in _METHODS
    return isinstance(error, ValueError) and is_in_wrapper and bool(_OLD_RESULT.search(str(error)))
