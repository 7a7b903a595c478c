"""`agent service`."""

import os
import subprocess
import sys
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from fluxwatch.errors import InputError

app = typer.Typer()

_UNIT = "etc/systemd/system/fluxwatch.service"
_CONFIG = "etc/fluxwatch/config.toml"
_USER = "etc/sysusers.d/fluxwatch.conf"
_HIDDEN_FROM_SERVICE = ("/home", "/root", "/run/user", "/tmp", "/var/tmp")


@app.command(epilog="Example: sudo agent service --install")
def service(
    install: Annotated[
        bool, typer.Option("--install", help="Write the unit, its user and a starting config.")
    ] = False,
    show_config: Annotated[
        bool, typer.Option("--show-config", help="Print the starting config instead.")
    ] = False,
    root: Annotated[
        Path, typer.Option(metavar="DIR", help="Install into this image of a system.")
    ] = Path("/"),
) -> None:
    """Print the hardened systemd unit, or install it. A config that exists is left as it is."""
    command = Path(sys.executable).with_name("agent")
    if not command.exists():
        command = Path(sys.argv[0]).absolute()
    unit = _template("fluxwatch.service").replace("{command}", _quoted(str(command)))
    if not install:
        print(_template("config.toml") if show_config else unit, end="")
        return
    on_this_system = root.resolve() == Path("/")
    if on_this_system:
        _require_visible(command, Path(sys.executable).resolve(), Path(__file__))
    try:
        _write(root / _UNIT, unit)
        _write(root / _USER, 'u fluxwatch - "fluxwatch motor fault monitor" /var/lib/fluxwatch\n')
        if not (root / _CONFIG).exists():
            _write(root / _CONFIG, _template("config.toml"))
        if on_this_system:
            subprocess.run(["systemd-sysusers", root / _USER], check=True)
            subprocess.run(["systemctl", "daemon-reload"], check=True)
    except PermissionError as error:
        raise InputError(f"{error.filename}: permission denied; run this with sudo") from None
    except (OSError, subprocess.CalledProcessError) as error:
        raise InputError(f"cannot install the service: {error}") from None
    print(f"Next: name a source in /{_CONFIG}, then run: systemctl enable --now fluxwatch")


def _template(name: str) -> str:
    return files("fluxwatch.service").joinpath("templates", name).read_text(encoding="utf-8")


def _quoted(path: str) -> str:
    path = path.replace("%", "%%")
    return f'"{path}"' if " " in path else path


def _require_visible(*paths: Path) -> None:
    for path in paths:
        if any(path.is_relative_to(folder) for folder in _HIDDEN_FROM_SERVICE):
            raise InputError(
                f"{path} lies where the service may not read; install fluxwatch elsewhere, with "
                "the system's Python: /usr/bin/python3 -m venv /opt/fluxwatch"
            )


def _write(path: Path, text: str) -> None:
    previous = os.umask(0o022)  # the service's user must be able to read these
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    finally:
        os.umask(previous)
    print(f"Wrote {path}")
