"""The entry point: run one command, and turn its end into an exit status."""

import json
import os
import sys
import traceback
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout

from coach.cli import commands, listing, playing, printing, regression_tests
from coach.cli.flags import make_parser, parse
from coach.cli.parsing import CommandResult
from coach.errors import CoachError, InputError

FAILED, REFUSED, INTERRUPTED = 1, 2, 130


def main(arguments: list[str] | None = None) -> int:
    if "_ARGCOMPLETE" in os.environ:
        from coach.cli import completing

        completing.answer()
    arguments = sys.argv[1:] if arguments is None else arguments
    if not arguments:
        make_parser().print_help()
        return REFUSED
    verbose = False
    try:
        flags = parse(arguments)
        if verbose := flags.verbose:
            os.environ["TF_CPP_MIN_LOG_LEVEL"] = "0"
        return _run(flags)
    except CoachError as error:
        if verbose:
            traceback.print_exc()
        print(f"Error: {error}", file=sys.stderr)
        return REFUSED if isinstance(error, InputError) else FAILED
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # as in `coach -l | head -1`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED


def _run(flags: Namespace) -> int:
    by_flag = {
        "list": listing.list_presets,
        "print_parameters": printing.print_parameters,
        "test": regression_tests.test,
        "evaluate": commands.evaluate,
        "profile": commands.profile,
        "play": playing.play,
    }
    command: Callable[[Namespace], CommandResult]
    if flags.tool:
        command = flags.tool.run
    else:
        command = next((by_flag[flag] for flag in by_flag if getattr(flags, flag)), commands.train)
    if flags.json:
        with _all_output_to_stderr():
            status, result = command(flags)
        print(json.dumps(result, indent=2))
    else:
        status, _ = command(flags)
    sys.stdout.flush()
    return status


@contextmanager
def _all_output_to_stderr() -> Iterator[None]:
    """Also that of users' code, native libraries and worker processes."""
    sys.stdout.flush()
    stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(stdout, 1)
        os.close(stdout)
