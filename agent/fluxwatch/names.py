"""Names and other text from outside, kept fit for topics and terminals."""

from fluxwatch.errors import InputError

MAX_NAME_LENGTH = 64


def check_name(kind: str, name: str) -> str:
    """Return `name` if it can be one level of an MQTT topic; otherwise raise `InputError`."""
    if not (0 < len(name) <= MAX_NAME_LENGTH and name.isprintable()) or set(name) & set("/+#"):
        raise InputError(
            f"the {kind} name {name[: MAX_NAME_LENGTH + 1]!r} cannot be used: give 1 to "
            f"{MAX_NAME_LENGTH} printable characters, without /, + or #"
        )
    return name


def printable(text: str) -> str:
    """`text` with control characters spelt out: it cannot steer a terminal or forge a log line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
