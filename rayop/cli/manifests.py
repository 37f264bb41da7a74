"""The manifests in files, directories and standard input."""

import codecs
import json
import os
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rayop import yamltext

STDIN = "-"
SUFFIXES = (".yaml", ".yml", ".json")

_SURROGATE_PAIR = re.compile(rb"\\\\|(\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})", re.IGNORECASE)


@dataclass(frozen=True)
class Manifest:
    source: str
    document: yamltext.Document
    body: Any
    prefix: str = ""  # The path to an item of a List, with its final dot.


@dataclass(frozen=True)
class Unreadable:
    source: str
    message: str
    line: int | None = None


def read(sources: Sequence[str], *, recursive: bool) -> Iterator[Manifest | Unreadable]:
    """One bad file does not hide the others."""
    for source in sources:
        found = False
        for name in _files(source, recursive):
            for item in _read_file(name):
                found = True
                yield item
        if not found:  # Often a failed command earlier in the pipe, or the wrong directory.
            hint = f" in a file named *{', *'.join(SUFFIXES)}" + ("" if recursive else ": -R reads subdirectories")
            yield Unreadable(_shown(source), "there is no document" + (hint if _is_directory(source) else ""))


def _is_directory(source: str) -> bool:
    return source != STDIN and os.path.isdir(source)  # noqa: PTH112 - Path raises for a name that it cannot reach


def _shown(source: str) -> str:
    return "stdin" if source == STDIN else source


def _files(source: str, recursive: bool) -> list[str]:
    if not _is_directory(source):
        return [source]
    found = Path(source).glob("**/*" if recursive else "*")
    return [str(path) for path in sorted(found) if path.suffix.lower() in SUFFIXES and not _is_directory(str(path))]


def _read_file(name: str) -> Iterator[Manifest | Unreadable]:
    try:
        for document in yamltext.documents(_as_yaml(_bytes_of(name))):
            yield from _unpacked(Manifest(_shown(name), document, document.value))
    except OSError as error:
        yield Unreadable(_shown(name), f"cannot be read: {error.strerror}")
    except yamltext.YamlError as error:
        yield Unreadable(_shown(name), error.message, error.line)


def _bytes_of(name: str) -> bytes:
    """Just enough of an endless input for it to be refused."""
    if name == STDIN:
        return sys.stdin.buffer.read(yamltext.MAX_CHARACTERS + 1)
    with Path(name).open("rb") as file:
        return file.read(yamltext.MAX_CHARACTERS + 1)


def _as_yaml(data: bytes) -> bytes:
    """Files joined by `cat` keep their byte-order marks, and JSON may write an emoji as two escapes."""
    data = data.replace(b"\n" + codecs.BOM_UTF8, b"\n")
    if not data.lstrip().startswith(b"{"):
        return data
    return _SURROGATE_PAIR.sub(lambda found: json.loads(b'"%s"' % found[1]).encode() if found[1] else found[0], data)


def _unpacked(manifest: Manifest) -> Iterator[Manifest]:
    """The items of a List. Those of a RayClusterList and the like may leave out their kind."""
    match manifest.body:
        case {"kind": str(kind), "items": list(items)} if kind.endswith("List"):
            header = {"apiVersion": manifest.body.get("apiVersion"), "kind": kind.removesuffix("List")}
            for index, item in enumerate(items):
                body = header | item if header["kind"] and isinstance(item, dict) and "kind" not in item else item
                yield from _unpacked(replace(manifest, body=body, prefix=f"{manifest.prefix}items[{index}]."))
        case _:
            yield manifest
