"""The README and the pages of docs/ say what is true.

Every command in a shell block goes through the real option parser, and is then run at a `Desk`.
These are only parsed: `trainer` and what follows it in its block, commands with `sudo`, `--map`
or a PLACEHOLDER, and a block after `<!-- not run: REASON -->`. A command in a sentence must name
a real subcommand and real options.
"""

import re
import subprocess
import sys

import pytest
from msgspec.structs import fields

from fluxwatch.config import load_config
from fluxwatch.registry import Registry
from fluxwatch.settings import parse_settings
from manual.commands import PAGES, PROGRAMS, SHELLS, commands_in, commands_of
from manual.desk import Desk, furnish
from pages import ROOT, Page


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.path.name)


def runnable(page):
    for block in page.code(*SHELLS):
        if block.lead_in.startswith("<!-- not run"):
            continue
        for command in commands_of(block):
            if command.program == "trainer":
                break
            ours = command.program in PROGRAMS and not command.as_root
            if ours and command.is_job and "--map" not in command.words:
                yield command


def check_project_command(command):
    if command.program == "make":
        targets = re.findall(r"(?m)^([\w-]+):", (ROOT / "Makefile").read_text())
        assert {word for word in command.words[1:] if word.isalpha()} <= set(targets), command
    if command.program in ("python", "pytest"):
        for word in command.words[1:]:
            if word.startswith(("tests/", "benchmarks/")):
                assert (ROOT / word.partition("::")[0]).exists(), command


@each(PAGES)
def test_commands_fit_the_parsers(page):
    for command in (command for block in page.code(*SHELLS) for command in commands_of(block)):
        check_project_command(command)
        if command.program in PROGRAMS:
            command.parse()
    for command in (command for span in page.spans for command in commands_in(span)):
        check_project_command(command)
        if command.program in PROGRAMS:
            command.check_names()


@pytest.fixture(scope="session")
def furniture(tmp_path_factory):
    return furnish(tmp_path_factory.mktemp("furniture"))


@each([page for page in PAGES if any(runnable(page))])
def test_commands_run(page, tmp_path, furniture, broker):
    desk = Desk(tmp_path, furniture, broker)
    try:
        for command in runnable(page):
            desk.run(command)
    finally:
        desk.stop_drive()


@each([page for page in PAGES if any(not block.file for block in page.code("python"))])
def test_python_runs(page, tmp_path, furniture):
    script = "\n".join(block.text for block in page.code("python") if not block.file)
    for name in re.findall(r'Recording\("(.*?)"', script):
        Desk(tmp_path, furniture, broker=None).provide(name)
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@each([page for page in PAGES if any(not block.file for block in page.code("toml"))])
def test_configs_load(page, tmp_path):
    registry, path = Registry.installed(), tmp_path / "config.toml"
    for block in (block for block in page.code("toml") if not block.file):
        path.write_text(block.text)
        config = load_config(path)
        tables = [("source", table) for table in config.sources]
        tables += [("sink", table) for table in config.sinks]
        tables += [
            (kind.name, getattr(lane, kind.name)) for lane in config.lanes for kind in fields(lane)
        ]
        for kind, table in tables:
            own = {key: value for key, value in table.items() if key not in ("type", "id")}
            parse_settings(own, registry.find(kind, table["type"]).settings, kind)


@each(PAGES)
def test_links_lead_somewhere(page):
    for link in (link for link in page.links if "://" not in link):
        name, _, anchor = link.partition("#")
        target = page.path.parent / name if name else page.path
        assert target.exists(), link
        assert not anchor or anchor in Page(target).anchors, link


@pytest.mark.parametrize(
    ("stale", "complaint"),
    [
        ("agent run --sorce sim", "no such option"),
        ("agent lern a.csv", "no such command"),
        ("agent learn a.csv", "Missing .*out"),
        ("agent run --duration=1m", "number|float"),
    ],
)
def test_a_stale_command_is_noticed(stale, complaint):
    (command,) = commands_in(f"sudo .venv/bin/{stale} > log  # it's stale")
    with pytest.raises(Exception, match=complaint):
        command.parse()
