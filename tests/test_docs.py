"""The manual's examples run, and its links and generated page are current."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

from coach import Preset
from coach.cli.flags import TOOLS, make_parser, make_tool_parser, parse
from coach.parameters.preset import PARTS
from coach.parameters.validation import validate
from coach.training.builder import check_parts

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TUTORIALS = [ROOT / "docs/tutorial.md", ROOT / "docs/logs-tutorial.md"]
"""They have tests of their own."""
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(page):
    lines = [line for block in blocks(page, "(?:sh|bash|console)") for line in block.splitlines()]
    lines = [line.partition(" > ")[0] for line in lines]  # without a redirection
    words = [shlex.split(line, comments=True) for line in lines if "coach " in line]
    return [each[each.index("coach") + 1 :] for each in words if "coach" in each]


def presets_defined_in(namespace):
    classes = [value for value in namespace.values() if isinstance(value, type)]
    return [cls for cls in classes if issubclass(cls, Preset) and cls.__module__ == "example"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page, "python") and page not in TUTORIALS],
    ids=lambda page: page.name,
)
def test_the_examples_run(page, in_tmp, cli, capfd):
    """A block that starts with `# name.py` is saved as that file, for the commands that name it."""
    namespace = {"__name__": "example"}
    for block in blocks(page, "python"):
        exec(block, namespace)
        assert "has no effect" not in "".join(capfd.readouterr())
        if named := re.match(r"# (\w+\.py)\n", block):
            Path(named[1]).write_text(block)
            for command in commands(page):
                if any(word.startswith(named[1]) for word in command):
                    result = cli(*command, "--steps", 200)
                    assert (result.returncode, result.stderr) == (0, "")
                    assert "has no effect" not in result.stdout
    # Defining a preset runs none of it, so one that the page never trains could be broken.
    for cls in presets_defined_in(namespace):
        check_parts(validate(cls()))


@pytest.mark.parametrize(
    "command", [each for page in PAGES for each in commands(page)], ids=" ".join
)
def test_the_commands_have_valid_flags_and_presets(command, cli):
    flags = parse(command)
    preset = getattr(flags, "preset", None)
    if preset and "." not in preset[0]:
        overrides = [word for text in flags.custom_parameter or [] for word in ("-cp", text)]
        result = cli("--print_parameters", "-p", preset[0], *overrides)
        assert result.returncode == 0, result.stderr


@each_page
def test_the_links_lead_somewhere(page):
    prose = re.sub(r"(`+).*?\1", "code", page.read_text(), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_flag_is_in_the_manual():
    manual = (ROOT / "docs/running.md").read_text()
    flags = [action.option_strings[0] for action in make_parser()._actions]
    assert [flag for flag in flags if not re.search(rf"`{flag}[` ]", manual)] == []


@pytest.mark.parametrize("tool", TOOLS)
def test_every_flag_of_a_tool_is_on_its_page(tool):
    pages = {"completion": "running", "record": "running", "import": "importing"}
    page = (pages | {"dataset": "datasets"}).get(tool, tool)
    text = (ROOT / f"docs/{page}.md").read_text()
    flags = {flag for each in make_tool_parser(tool)._actions for flag in each.option_strings[:1]}
    flags -= {"-h", "-v", "--json"}  # every command has these
    assert [flag for flag in flags if not re.search(rf"[` ]{flag}[` ]", text)] == []


def test_the_parameter_reference_is_current():
    reference = runpy.run_path(str(ROOT / "docs/reference.py"))
    assert reference["PAGE"].read_text() == reference["page"](), "run python docs/reference.py"


@pytest.mark.slow
def test_the_api_reference_is_current_and_has_no_gaps():
    reference = runpy.run_path(str(ROOT / "docs/api_reference.py"))
    text = reference["page"]()
    assert reference["PAGE"].read_text() == text, "run python docs/api_reference.py"
    assert re.findall(r"^#{3,} (.*)\n\n(?=#|\Z)", text, re.MULTILINE) == [], "add docstrings"


def test_the_fields_that_the_guides_name_exist():
    guides = [ROOT / f"docs/{name}.md" for name in ("coach-0.9", "stable-baselines3")]
    text = "".join(guide.read_text() for guide in guides)
    named = set(re.findall(r"`(agent|env|exploration)\.(\w+)", text))
    assert len(named) > 20
    assert [(part, field) for part, field in named if not hasattr(PARTS[part], field)] == []


@pytest.mark.slow
def test_the_manual_builds_and_loads_nothing_from_outside(tmp_path, python):
    build = python("-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path, cwd=ROOT)
    assert build.communicate() and build.returncode == 0, "see `make docs`"
    pages = {page.name: page.read_text() for page in tmp_path.rglob("*.html")}
    assert "make run" in re.sub(r"<.*?>", "", pages["index.html"])
    assert "learning_rate" in pages["parameters.html"]
    loaded = r"<(?:script|link|img|iframe)\b[^>]*\b(?:src|href)=\"([^\"]*)"
    addresses = {address for page in pages.values() for address in re.findall(loaded, page)}
    assert addresses and [address for address in addresses if "//" in address] == []
