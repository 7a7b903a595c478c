"""Which topics are read, and which motor each belongs to."""

import re

from fluxwatch.api import BrokerSettings, InputError

MAX_TOPIC_LENGTH = 256


class Topics:
    def __init__(
        self, topic: str | list[str] | None, name: str | None, broker: BrokerSettings
    ) -> None:
        if topic is None:
            topic = broker.motor_topic(name or "+", "telemetry")
        self.filters = list(dict.fromkeys([topic] if isinstance(topic, str) else topic))
        for topic_filter in self.filters:
            _check(topic_filter)
        fixed = [topic for topic in self.filters if not set(topic) & set("+#")]
        if name and (len(self.filters) > 1 or not fixed):
            raise InputError(
                f"the name {name!r} fits one topic without wildcards; leave it out, "
                "and the topics name the motors"
            )
        standard = _pattern(broker.motor_topic("+", "telemetry"))
        self._patterns = [standard, *(_pattern(f) for f in self.filters if f not in fixed)]
        self._fixed = {topic: name or _name(standard, topic) or _joined(topic) for topic in fixed}
        self.named_motors = tuple(self._fixed.values())

    def motor(self, topic: str) -> str:
        """The levels that the wildcards match, joined by hyphens."""
        names = (_name(pattern, topic) for pattern in self._patterns)
        return self._fixed.get(topic) or next(filter(None, names), _joined(topic))


def _check(topic_filter: str) -> None:
    levels = topic_filter.split("/")
    misplaced = "#" in levels[:-1] or any(len(one) > 1 and set(one) & set("+#") for one in levels)
    if misplaced or not topic_filter.isprintable() or not 0 < len(topic_filter) <= MAX_TOPIC_LENGTH:
        raise InputError(
            f"{topic_filter[:80]!r} is no topic filter: + stands for one whole level, # for all "
            f"the last ones, and the limit is {MAX_TOPIC_LENGTH} characters"
        )
    if levels[0] in ("$share", "$queue"):
        raise InputError(
            f"{topic_filter!r} is a shared subscription, which would deal one motor's samples out "
            "to several agents; give each agent its own topics"
        )


def _pattern(topic_filter: str) -> re.Pattern[str]:
    wildcards = {"+": "([^/]*)", "#": "(.*)"}
    levels = (wildcards.get(level, re.escape(level)) for level in topic_filter.split("/"))
    return re.compile("/".join(levels), re.DOTALL)


def _name(pattern: re.Pattern[str], topic: str) -> str | None:
    match = pattern.fullmatch(topic)
    return match and _joined("/".join(match.groups()))


def _joined(levels: str) -> str:
    return levels.strip("/").replace("/", "-")
