"""YAML as a tree in which every value knows its file and line, and scalars stay as they were typed.

No scalar is guessed to be a number, date or boolean: the model that reads it knows which it should be.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import yaml

from testrack.core.errors import InputError
from testrack.core.job_file.mapping import quoted

MAX_FILE_BYTES = 1 << 20
MAX_DEPTH = 32
MAX_VALUES = 200_000
_CHARS_PER_VALUE = 64
_NULLS = ("", "~", "null", "Null", "NULL")
_QUOTE_IT = "put text in quotes if it starts with * & ! % @ or holds { } [ ] # or a colon"


@dataclass(frozen=True, slots=True)
class Node:
    value: "str | list[Node] | dict[str, Node] | None"
    file: str
    line: int
    """For the value of a key, the key's line. 0 for a value that comes from no file."""

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: child.plain() for key, child in self.value.items()}
        if isinstance(self.value, list):
            return [child.plain() for child in self.value]
        return self.value

    def says(self, message: str) -> str:
        return f"{self.file}:{self.line}: {message}" if self.line else f"{self.file}: {message}"

    def refuse(self, message: str) -> NoReturn:
        raise InputError(self.says(message)) from None


class YamlParser:
    """Parses the files of one document. They share one allowance of values, which aliases spend too."""

    def __init__(self) -> None:
        self._values_left = MAX_VALUES

    def parse(self, file: str, data: bytes) -> Node:
        """An empty file gives a node whose value is None."""
        start = Node(None, file, 1)
        if len(data) > MAX_FILE_BYTES:
            start.refuse(f"the file is over the size limit of {MAX_FILE_BYTES >> 20} MiB; make it smaller")
        self._file = file
        self._anchors: dict[str, Node] = {}
        self._events: Iterator[Any] = yaml.parse(data, yaml.CSafeLoader)
        try:
            roots = (
                self._node(next(self._events), depth=0)
                for event in self._events
                if isinstance(event, yaml.DocumentStartEvent)
            )
            documents = [root for root in roots if root.value is not None]
        except yaml.MarkedYAMLError as error:
            _refuse_syntax(error, file, data)
        except yaml.reader.ReaderError as error:
            line = data.count(b"\n", 0, error.position) + 1
            Node(None, file, line).refuse(f"this is not plain text ({error.reason}); save the file as UTF-8")
        if len(documents) > 1:
            documents[1].refuse("a second YAML document starts here; remove the `---`, or use two files")
        return documents[0] if documents else start

    def _node(self, event: Any, depth: int) -> Node:
        here = Node(None, self._file, event.start_mark.line + 1)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                here.refuse(f"the alias *{event.anchor} has no finished anchor before it; {_QUOTE_IT}")
            self._spend_again(self._anchors[event.anchor], here, depth)
            return self._anchors[event.anchor]
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            here.refuse(f"the YAML tag {quoted(event.tag)} is not supported; {_QUOTE_IT}")
        self._spend(getattr(event, "value", None), here, depth)
        node = Node(self._value(event, depth), here.file, here.line)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _value(self, event: Any, depth: int) -> str | list[Node] | dict[str, Node] | None:
        if isinstance(event, yaml.ScalarEvent):
            return None if event.implicit[0] and event.value in _NULLS else event.value
        children = []
        while not isinstance(child := next(self._events), yaml.CollectionEndEvent):
            children.append(self._node(child, depth + 1))
        return children if isinstance(event, yaml.SequenceStartEvent) else _mapping(children)

    def _spend(self, value: object, here: Node, depth: int) -> None:
        self._values_left -= 1 + (len(value) // _CHARS_PER_VALUE if isinstance(value, str) else 0)
        if self._values_left < 0:
            here.refuse(f"over the limit of {MAX_VALUES:,} values once aliases are expanded; use fewer")
        if depth > MAX_DEPTH:
            here.refuse(f"nested more than {MAX_DEPTH} levels deep; check the brackets and the indentation")

    def _spend_again(self, node: Node, alias: Node, depth: int) -> None:
        self._spend(node.value, alias, depth)
        if isinstance(node.value, dict):
            for key, child in node.value.items():
                self._spend(key, alias, depth)
                self._spend_again(child, alias, depth + 1)
        elif isinstance(node.value, list):
            for child in node.value:
                self._spend_again(child, alias, depth + 1)


def _mapping(keys_and_values: list[Node]) -> dict[str, Node]:
    own: dict[str, Node] = {}
    for key, value in zip(keys_and_values[::2], keys_and_values[1::2], strict=True):
        if not isinstance(key.value, str):
            key.refuse(f"a key must be text; {_QUOTE_IT}")
        name = key.value.strip()
        if name in own:
            key.refuse(f"duplicate key {quoted(name)}, first on line {own[name].line}; keep one of the two")
        own[name] = replace(value, line=key.line)
    merge = own.pop("<<", None)
    if merge is None:
        return own
    inherited: dict[str, Node] = {}
    for base in reversed(merge.value) if isinstance(merge.value, list) else [merge]:
        if not isinstance(base.value, dict):
            merge.refuse("`<<` merges mappings; give it the alias of one, or a list of such aliases")
        inherited |= base.value
    return inherited | own


def _refuse_syntax(error: Any, file: str, data: bytes) -> NoReturn:
    lines = data.splitlines() or [b""]
    index = min(error.problem_mark.line, len(lines) - 1)
    here = Node(None, file, index + 1)
    if lines[index].lstrip(b" ").startswith(b"\t"):
        here.refuse("a tab indents this line, which YAML forbids; indent with spaces")
    if "\N{NO-BREAK SPACE}".encode() in b"".join(lines[max(index - 1, 0) : index + 1]):
        here.refuse("bad YAML, with a no-break space on this line or the one before; type a plain space")
    context = f" {error.context} from line {error.context_mark.line + 1}" if error.context else ""
    here.refuse(f"bad YAML: {error.problem}{context}; check the indentation and brackets, and {_QUOTE_IT}")
