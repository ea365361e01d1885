"""The entry point, which runs one command and returns its exit status."""

import json
import os
import sys
import traceback
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout

from coach.cli import commands, listing, playing, printing, regression_tests
from coach.cli.flags import make_parser, parse
from coach.cli.parsing import CommandResult, Tool
from coach.console.heartbeat import heartbeat, phase
from coach.console.output import discard_output, guarding_output, print_to_stderr
from coach.errors import CoachError, InputError
from coach.gpus import process_has_one_run
from coach.processes.leftovers import end_leftovers

FAILED = 1
REFUSED = 2
INTERRUPTED = 130

_COMMAND_OF_FLAG: dict[str, Callable[[Namespace], CommandResult]] = {
    "list": listing.list_presets,
    "print_parameters": printing.print_parameters,
    "print_preset": printing.print_preset,
    "test": regression_tests.test,
    "evaluate": commands.evaluate,
    "profile": commands.profile,
    "play": playing.play,
}


def main(arguments: list[str] | None = None) -> int:
    """Run `coach` with these arguments, by default the process's, and return the exit status."""
    if "_ARGCOMPLETE" in os.environ:
        from coach.cli import completing

        completing.answer()
    if arguments is not None:
        return _run_command(arguments)
    status = FAILED
    try:
        status = _run_command(sys.argv[1:])
    finally:
        end_leftovers(status)
    return status


def _run_command(arguments: list[str]) -> int:
    if not arguments:
        make_parser().print_help()
        return REFUSED
    process_has_one_run.set()
    verbose = False
    try:
        with guarding_output():
            flags = parse(arguments)
            verbose = flags.verbose
            if verbose:
                os.environ["TF_CPP_MIN_LOG_LEVEL"] = "0"
            return _run(flags, _phase_name(arguments[0], flags))
    except CoachError as error:
        if verbose:
            traceback.print_exc()
        print_to_stderr(f"Error: {error}")
        return REFUSED if isinstance(error, InputError) else FAILED
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # of standard error, as in `coach ... --json 2>&1 | head -1`
        discard_output(sys.stderr)
        return FAILED


def _choose_command(flags: Namespace) -> Callable[[Namespace], CommandResult]:
    tool: Tool | None = flags.tool
    if tool:
        return tool.run
    for flag, command in _COMMAND_OF_FLAG.items():
        if getattr(flags, flag):
            return command
    return commands.train


def _run(flags: Namespace, phase_name: str | None) -> int:
    command = _choose_command(flags)
    if flags.json:
        with _all_output_to_stderr(), _never_silent(phase_name):
            status, result = command(flags)
        print(json.dumps(result, indent=2))
    else:
        with _never_silent(phase_name):
            status, _ = command(flags)
    return status


def _phase_name(first_argument: str, flags: Namespace) -> str | None:
    """What to call the command's work, or None if it prints data or waits for its user."""
    if flags.tool:
        is_silent = first_argument in ("completion", "dashboard", "import")
        return None if is_silent else f"Running coach {first_argument}"
    if flags.list or flags.print_parameters or flags.print_preset or playing.is_against_run(flags):
        return None
    return "Running the tests" if flags.test else "Running coach"


@contextmanager
def _never_silent(phase_name: str | None) -> Iterator[None]:
    """Say what the command is doing whenever it has printed nothing for a few seconds."""
    if phase_name is None:
        yield
        return
    with heartbeat(), phase(phase_name):
        yield


@contextmanager
def _all_output_to_stderr() -> Iterator[None]:
    """Redirect stdout to stderr, also for native libraries and child processes."""
    sys.stdout.flush()
    stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(stdout, 1)
        os.close(stdout)
