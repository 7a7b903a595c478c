"""Finds the commands in the manual, and holds them against the real option parsers."""

import re
import shlex
from dataclasses import dataclass

import typer.main

from fluxwatch.cli.main import app as agent
from fluxwatch_sim.cli import app as firmware_sim
from fluxwatch_trainer.cli import app as trainer
from pages import ROOT, Page

PROGRAMS = {
    "agent": typer.main.get_command(agent),
    "trainer": typer.main.get_command(trainer),
    "firmware-sim": typer.main.get_command(firmware_sim),
}
PAGES = [Page(path) for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))]
SHELLS = ("sh", "bash", "console", "")
_ACT_WHILE_PARSED = {"-h", "--help", "--version", "--install-completion", "--show-completion"}


@dataclass(frozen=True)
class Command:
    words: tuple[str, ...]
    as_root: bool = False

    @property
    def program(self):
        return self.words[0]

    def __str__(self):
        return shlex.join(self.words)

    @property
    def is_job(self):
        """Neither a synopsis with a PLACEHOLDER, nor a request for help or the like."""
        synopsis = any(re.fullmatch(r"\[.*|[A-Z]+(\.\.\.)?", word) for word in self.words)
        return not synopsis and not _ACT_WHILE_PARSED & set(self.words)

    def resolve(self):
        """The subcommand's parser, and the words that are left for it."""
        parser, rest = PROGRAMS[self.program], list(self.words[1:])
        while hasattr(parser, "commands") and rest and re.fullmatch(r"[a-z][\w-]*", rest[0]):
            assert rest[0] in parser.commands, f"{self}: no such command"
            parser = parser.commands[rest.pop(0)]
        return parser, rest

    def check_names(self):
        """Enough for a mention in a sentence, which may leave things out."""
        parser, rest = self.resolve()
        known = {flag for each in parser.params for flag in (*each.opts, *each.secondary_opts)}
        flags = {match[1] for word in rest if (match := re.match(r"[\[(]?(--[a-z-]+)", word))}
        assert flags <= known | {"--help"}, f"{self}: no such option"

    def parse(self):
        """The options' values, if it is a job."""
        self.check_names()
        parser, rest = self.resolve()
        return parser.make_context(str(self), rest).params if self.is_job else None


def commands_in(text):
    """The simple commands of a script, without comments, redirections and variables."""
    for line in text.splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars="&|;<>")
        lexer.whitespace_split = True
        try:
            tokens = list(lexer)
        except ValueError:
            assert not line.startswith(tuple(f"{name} " for name in PROGRAMS)), line
            continue  # prose or output, with a lone apostrophe
        words, redirected = [], False
        for token in [*tokens, ";"]:
            if token in ("&", "&&", "|", "||", ";"):
                as_root = words[:1] == ["sudo"]
                if words := words[as_root:]:
                    yield Command((re.sub(r".*/bin/", "", words[0]), *words[1:]), as_root)
                words, redirected = [], False
            elif redirected := redirected or token[:1] in ("<", ">"):
                continue
            elif words or not re.match(r"\w+=", token):
                words += token.split("=", 1) if token.startswith("--") else [token]


def commands_of(block):
    lines = block.text.replace("\\\n", " ").splitlines()
    if block.language == "console":
        lines = [line[2:] for line in lines if line.startswith("$ ")]
    return list(commands_in("\n".join(lines)))
