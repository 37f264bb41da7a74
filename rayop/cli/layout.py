"""A report as a table, a tree or JSON. Columns are padded by hand, since rich takes seconds over 5,000 rows."""

import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime

import msgspec
import typer

from rayop.cli.summary import Entry, Report
from rayop.cli.terminal import counted, printable

MAX_UNFOLDED = 10  # Above this many pods or runs, only a few in each state are shown.
SHOWN_PER_STATE = 3
MAX_TREE_TEXT = 200
MIN_WHY_WIDTH = 40

_COLOURS = {"failing": "red", "waiting": "yellow", "ok": "green"}
_UNITS = (("d", 86400), ("h", 3600), ("m", 60))


def as_json(report: Report) -> str:
    # ASCII only: JSON lets through the C1 controls, which some terminals obey.
    return json.dumps(msgspec.to_builtins({"items": report.items, "errors": report.errors}), indent=2)


def table(entries: Sequence[Entry], now: datetime, *, namespaces: bool, width: int | None) -> list[str]:
    """With a `width`, the last column is cut to fit it."""
    if not entries:
        return []
    header = ["NAMESPACE", "NAME", "STATE", "PODS", "AGE"]
    rows = [
        [entry.namespace, _name(entry), printable(entry.state), _pods(entry), _age(entry, now)] for entry in entries
    ]
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    shown = range(0 if namespaces else 1, len(header))
    room = width and max(MIN_WHY_WIDTH, width - sum(widths[column] + 2 for column in shown))
    lines = ["  ".join([*(header[column].ljust(widths[column]) for column in shown), "WHY"])]
    for entry, row in zip(entries, rows, strict=True):
        cells = [cell.ljust(size) for cell, size in zip(row, widths, strict=True)]
        cells[2] = _coloured(entry, cells[2])
        why = _cut(printable("; ".join(filter(None, [entry.why, *entry.notes]))), room)
        lines.append("  ".join([*cells[shown.start :], why]).rstrip())
    return [*lines, "", _totals(entries)]


def _totals(entries: Sequence[Entry]) -> str:
    counts = Counter[str](entry.health for entry in entries)
    parts = (f"{counts[health]:,} {health}" for health in _COLOURS if health in counts)
    return f"{counted(len(entries), 'object')}: {', '.join(parts)}"


def tree(entry: Entry, *, fold: bool) -> list[str]:
    """The root's explanation is never cut."""
    said = [line for text in (entry.why, *entry.notes) for line in text.splitlines()]
    branches = list(_branches(entry, "", fold))
    return [_label(entry), *(f"  {printable(line)}" for line in said), *([""] if said and branches else []), *branches]


def _branches(parent: Entry, indent: str, fold: bool) -> Iterator[str]:
    children = _folded(parent.children) if fold else parent.children
    for index, child in enumerate(children, 1):
        joint, below = ("└─ ", "   ") if index == len(children) else ("├─ ", "│  ")
        if isinstance(child, str):
            yield indent + joint + printable(child)
            continue
        why = _cut(printable("; ".join(filter(None, [child.why, *child.notes]))), MAX_TREE_TEXT if fold else None)
        yield f"{indent}{joint}{_label(child)}  {why}".rstrip()
        yield from _branches(child, indent + below, fold)


def _folded(entries: Sequence[Entry]) -> Sequence[Entry | str]:
    if len(entries) <= MAX_UNFOLDED or entries[0].kind not in ("Pod", "RayJob"):
        return entries
    by_state: dict[str, list[Entry]] = {}
    for entry in entries:
        by_state.setdefault(entry.state, []).append(entry)
    kept: list[Entry | str] = []
    for state, alike in by_state.items():
        kept += alike[:SHOWN_PER_STATE]
        kept += [f"and {len(alike) - SHOWN_PER_STATE:,} more {state}"] if len(alike) > SHOWN_PER_STATE else []
    return kept


def _label(entry: Entry) -> str:
    title = printable(_name(entry) + (f" ({entry.role})" if entry.role else ""))
    details = [_pods(entry) and f"{_pods(entry)} pods", entry.node and f"on {printable(entry.node)}"]
    return "  ".join(filter(None, [title, _coloured(entry, printable(entry.state)), *details]))


def _name(entry: Entry) -> str:
    """As kubectl and `rayop status` take it."""
    return f"{entry.kind.lower()}/{entry.name}".removesuffix("/")


def _pods(entry: Entry) -> str:
    return "" if entry.pods_wanted is None else f"{entry.pods_ready}/{entry.pods_wanted}"


def _age(entry: Entry, now: datetime) -> str:
    seconds = max(0, int((now - (entry.created or now)).total_seconds()))
    return next((f"{seconds // size}{unit}" for unit, size in _UNITS if seconds >= 2 * size), f"{seconds}s")


def _coloured(entry: Entry, text: str) -> str:
    """`typer.echo` removes it again unless it writes to a terminal."""
    return text if os.environ.get("NO_COLOR") else typer.style(text, fg=_COLOURS[entry.health])


def _cut(text: str, limit: int | None) -> str:
    return text if limit is None or len(text) <= limit else text[: limit - 1] + "…"
