from fluxwatch.api import Classifier, Extractor, Factory, Settings, Sink, Source, hookimpl
from fluxwatch_ripple.classifier import Threshold, ThresholdSettings
from fluxwatch_ripple.extractor import Ripple
from fluxwatch_ripple.sink import JsonLines, JsonLinesSettings
from fluxwatch_ripple.source import Bench, BenchSettings


@hookimpl
def fluxwatch_sources() -> list[Factory[Source]]:
    return [Factory("bench", "A made-up drive", BenchSettings, lambda table, _: Bench(table))]


@hookimpl
def fluxwatch_extractors() -> list[Factory[Extractor]]:
    return [Factory("ripple", "The current's ripple", Settings, lambda *_: Ripple())]


@hookimpl
def fluxwatch_classifiers() -> list[Factory[Classifier]]:
    return [Factory("threshold", "A limit", ThresholdSettings, lambda table, _: Threshold(table))]


@hookimpl
def fluxwatch_sinks() -> list[Factory[Sink]]:
    return [Factory("jsonl", "A file", JsonLinesSettings, lambda table, _: JsonLines(table))]
