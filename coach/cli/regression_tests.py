"""`--test`: run the regression tests of presets."""

import functools
import shlex
import time
from argparse import Namespace, _ArgumentGroup
from contextlib import suppress
from pathlib import Path

from coach.catalog import find_preset
from coach.cli.executors import add_cores_flag, open_executor
from coach.cli.outputs import make_folder_of, output_file
from coach.cli.parsing import CommandResult, whole_number, without_flag
from coach.cli.preset_flags import destination, keeping_command, named_preset, with_flags
from coach.cli.run_table import RunTable, score_column
from coach.console.console import Console
from coach.console.formats import duration, number
from coach.errors import InputError
from coach.parameters import Preset
from coach.regression import reports
from coach.regression.selection import NO_TEST, select
from coach.regression.suite import RegressionJob, Verdict, as_test, make_jobs, pass_counts
from coach.runs.files import replacing

FLAGS = ("tier", "seeds", "junit", "cores")

_SET_BY_THE_TEST = {
    "num_env_steps": "test_max_env_steps",
    "num_threads": "test_num_workers",
    "stop_at_return": "test_min_return_threshold",
}
_FLAGS_TO_REPEAT = {
    "-at": "agent_type",
    "-et": "environment_type",
    "-ept": "exploration_policy_type",
    "-lvl": "level",
    "-n": "num_workers",
    "--steps": "steps",
    "--seconds": "seconds",
    "--metric": "metric",
    "-crd": "checkpoint_restore_dir",
}


def add_flags(group: _ArgumentGroup) -> None:
    add = group.add_argument
    add("--tier", choices=("quick", "long", "all"), help="the tests to run (default: quick)")
    add("--seeds", type=whole_number, metavar="N", help="try N seeds, and report pass rates")
    add("--junit", metavar="FILE", help="write the results as JUnit XML")
    add_cores_flag(group)


def test(flags: Namespace) -> CommandResult:
    """Run the chosen tests, print their results, and return status 1 if any failed."""
    start = time.monotonic()
    junit = None if flags.junit is None else _report_file(flags.junit)
    if flags.level is not None and not flags.preset:
        Console().warn(
            "Without -p, -lvl replaces the level of every shipped test. For a test of your own, "
            f"run `{keeping_command(flags)}`, and test that file with -p. {NO_TEST}"
        )
    chosen = select(flags.preset or [], flags.tier, lambda name: named_preset(name, flags))
    tests = {name: _as_test(preset, flags) for name, preset in chosen.items()}
    seeds = 1 if flags.seeds is None else flags.seeds

    width = max(len(type(test).__name__) for test in tests.values())
    columns = {"Preset": f"<{max(width, 6)}", "Seed": ">4", "Threshold": ">9"}
    columns |= score_column(tests.values())
    table = RunTable(
        columns | {"Used of the budget": ">27", "Time": ">7"}, _cells, _ending, flags.verbose
    )
    with open_executor(flags) as executor:
        runs = make_jobs(
            tests, seeds, table, destination(flags), functools.partial(_repeat_command, flags)
        )
        with table:
            executor.run(runs)

    verdicts = [run.verdict for run in runs]
    if seeds > 1:
        _print_pass_rates(verdicts)
    failed = sum(not verdict.passed for verdict in verdicts)
    print(f"\n{len(runs) - failed} passed, {failed} failed in {duration(time.monotonic() - start)}")
    if junit:
        make_folder_of(junit)
        with replacing(junit) as file:
            file.write(reports.as_junit(verdicts))
    status = 1 if failed else 0
    return status, reports.as_data(verdicts)


def _as_test(preset: Preset, flags: Namespace) -> Preset:
    """Apply the flags to a preset, and turn it into its test."""
    plain = with_flags(find_preset(preset), without_flag(flags, "custom_parameter"))
    preset = with_flags(preset, flags)
    for field, instead in _SET_BY_THE_TEST.items():
        if vars(preset)[field] != vars(plain)[field]:
            raise InputError(f"-cp sets {field}, which a test replaces. Set {instead}.")
    if flags.seed is not None:  # it overrides -cp, so that a failed seed can be repeated
        preset.seed = flags.seed
    test = as_test(preset, flags.steps, flags.num_workers)
    test.visualization.dump_gifs = preset.visualization.dump_best_gifs
    return test


def _report_file(name: str) -> Path:
    """Check the file of --junit before the tests run. Only a report may be replaced."""
    path = output_file(name, "--junit")
    try:
        with suppress(FileNotFoundError), path.open("rb") as file:
            start = file.read(1024)
            if start and b"<testsuite" not in start:
                raise InputError(f"--junit {name} exists, and is no report. Name another file.")
    except OSError as error:
        raise InputError(f"Cannot write {name}: {error.strerror}.") from error
    return path


def _repeat_command(flags: Namespace, name: str, seed: int) -> str:
    """The command line that repeats one test with one seed."""
    words = ["coach", "--test", "-p", name, "--seed", str(seed)]
    for flag, given in _FLAGS_TO_REPEAT.items():
        if (value := getattr(flags, given)) is not None:
            words += [flag, str(value)]
    for text in flags.custom_parameter or []:
        words += ["-cp", text]
    if vars(flags).get("accept_unsupported"):
        words.append("--accept_unsupported")
    return shlex.join(words)


def _cells(run: RegressionJob) -> list[str]:
    used, budget, unit = run.usage()
    return [
        run.label,
        str(run.preset.seed),
        number(run.preset.test_min_return_threshold),
        number(run.status.latest_score),
        f"{used:,} / {budget:,} {unit}",
        duration(run.seconds),
    ]


def _ending(run: RegressionJob) -> tuple[str, str | None]:
    return "PASS" if run.verdict.passed else "FAIL", reports.explain(run.verdict)


def _print_pass_rates(verdicts: list[Verdict]) -> None:
    counts = pass_counts(verdicts)
    width = max(map(len, counts))
    print("\nPass rates:")
    for name, (passed, ran) in counts.items():
        used = [verdict for verdict in verdicts if verdict.preset == name and verdict.passed]
        most = f", within {max(each.used for each in used):,} {used[0].unit}" if used else ""
        print(f"  {name:{width}}  {passed} of {ran} ({passed / ran:.0%}){most}")
