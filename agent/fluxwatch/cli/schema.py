"""`agent schema`."""

from enum import StrEnum
from typing import Annotated

import typer

app = typer.Typer()


class Message(StrEnum):
    ALERT = "alert"
    STATUS = "status"
    HEALTH = "health"
    TELEMETRY = "telemetry"


@app.command(epilog="Example: agent schema alert > alert.schema.json")
def schema(message: Annotated[Message, typer.Argument(help="Which MQTT message.")]) -> None:
    """Print the JSON Schema of a message."""
    import json

    from fluxwatch.schemas import json_schema

    print(json.dumps(json_schema(message.value), indent=2, ensure_ascii=False))
