"""What each of the three programs says about itself."""

import os
import re
import subprocess
from importlib.metadata import version

import pytest

from manual.commands import PROGRAMS, commands_in
from manual.desk import SCRIPTS


def walk(name, parser):
    yield name, parser
    for child, child_parser in getattr(parser, "commands", {}).items():
        yield from walk(f"{name} {child}", child_parser)


PARSERS = {name: parser for program in PROGRAMS.items() for name, parser in walk(*program)}


@pytest.mark.parametrize("name", PARSERS)
def test_help_has_an_example_that_parses(name, capsys, monkeypatch):
    monkeypatch.setattr("typer.rich_utils.MAX_WIDTH", 1000)  # so that no example is wrapped
    parser = PARSERS[name]
    parser.main(["--help"], name, standalone_mode=False)
    shown = re.sub(r"\x1b\[[\d;]*m", "", capsys.readouterr().out)
    examples = list(commands_in("\n".join(re.findall(r"Examples?: (.*)", shown))))
    assert any(str(example).startswith(name) for example in examples)
    for example in examples:
        if example.program in PROGRAMS:
            example.parse()


@pytest.mark.parametrize("program", PROGRAMS)
def test_version(program):
    shown = subprocess.check_output([SCRIPTS / program, "--version"], text=True)
    assert shown == f"fluxwatch {version('fluxwatch')}\n"


@pytest.mark.parametrize("words", [["agent", "record"], ["firmware-sim"]])
def test_a_flag_is_not_shown_as_taking_a_value(words):
    shown = subprocess.check_output([SCRIPTS / words[0], *words[1:], "-h"], text=True)
    assert "overwrite" in shown
    assert "bool" not in shown


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("agent run --sou", "--source"), ("trainer eva", "evaluate"), ("firmware-sim --pt", "--pty")],
)
def test_bash_completes(typed, offered, tmp_path):
    words = typed.split()
    program = words[0]
    script = f"""
        {program} --install-completion > /dev/null && source ~/.bashrc || exit
        COMP_WORDS=({typed}) COMP_CWORD={len(words) - 1}
        $(complete -p {program} | sed 's/.*-F //')
        echo "${{COMPREPLY[@]}}"
    """
    environment = os.environ | {"HOME": str(tmp_path), "PATH": f"{SCRIPTS}:{os.environ['PATH']}"}
    assert (
        subprocess.check_output(["bash", "-c", script], env=environment, text=True)
        == f"{offered}\n"
    )
