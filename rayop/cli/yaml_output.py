"""JSON values as YAML documents that kubectl reads back unchanged."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, TextIO

import msgspec
import yaml

from rayop import yamltext

_MAPPING = yaml.MappingStartEvent(None, None, implicit=True), yaml.MappingEndEvent()
_SEQUENCE = yaml.SequenceStartEvent(None, None, implicit=True), yaml.SequenceEndEvent()
_RESOLVER = yaml.resolver.Resolver()


def dump(values: Iterable[Any], out: TextIO) -> None:
    """Only the emitter is PyYAML's. Its `dump` is slow, and leaves bare a "y" or "1e3", which Go reads as no text."""
    yaml.emit(_stream(values), out, Dumper=yaml.CSafeDumper)


def _stream(values: Iterable[Any]) -> Iterator[yaml.Event]:
    yield yaml.StreamStartEvent()
    for value in values:
        events: list[yaml.Event] = [yaml.DocumentStartEvent(explicit=True)]
        _add(value, events)
        yield from (*events, yaml.DocumentEndEvent())
    yield yaml.StreamEndEvent()


def _add(value: Any, events: list[yaml.Event]) -> None:
    if isinstance(value, str):
        events.append(_text(value))
    elif isinstance(value, dict):
        events.append(_MAPPING[0])
        for key, item in value.items():
            events.append(_text(key))
            _add(item, events)
        events.append(_MAPPING[1])
    elif isinstance(value, list | tuple):
        events.append(_SEQUENCE[0])
        for item in value:
            _add(item, events)
        events.append(_SEQUENCE[1])
    else:
        events.append(yaml.ScalarEvent(None, None, (True, False), msgspec.json.encode(value).decode()))


@lru_cache(maxsize=4096)
def _text(text: str) -> yaml.Event:
    """Bare only if both Go's reading and YAML 1.1's would give text."""
    tag = _RESOLVER.resolve(yaml.ScalarNode, text, (True, False))
    bare = yamltext.is_text_unquoted(text) and tag == _RESOLVER.DEFAULT_SCALAR_TAG
    return yaml.ScalarEvent(None, None, (bare, True), text, style="|" if "\n" in text else None)
