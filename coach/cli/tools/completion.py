"""`coach completion`: print the script that sets up a shell's tab completion."""

from argparse import Namespace

from coach.cli.parsing import CommandResult, Parser, Tool

_SETUP = """\
setup:
  bash  in ~/.bashrc:                   eval "$(coach completion bash)"
  zsh   in ~/.zshrc, after compinit:    eval "$(coach completion zsh)"
  fish  in ~/.config/fish/config.fish:  eval "$(coach completion fish)"
"""


def _add_flags(parser: Parser) -> None:
    parser.usage = "coach completion SHELL"
    parser.epilog = _SETUP
    parser.add_argument(
        "shell", choices=("bash", "zsh", "fish"), metavar="SHELL", help="bash, zsh or fish"
    )


def completion(flags: Namespace) -> CommandResult:
    from argcomplete.shell_integration import shellcode

    script = shellcode(["coach"], shell=flags.shell)
    print(script)
    return 0, {"script": script}


TOOL = Tool("print the script for a shell's tab completion", _add_flags, completion)
