"""Joins a job file with the files that it names: shared definitions, and lists of expectations."""

import posixpath
from collections.abc import Callable
from dataclasses import replace
from typing import Any, get_args, get_origin

from testrack.core.errors import InputError
from testrack.core.job_file.job import Job, Suite, YamlMapping
from testrack.core.job_file.kinds import KINDS
from testrack.core.job_file.mapping import folded, quoted
from testrack.core.job_file.nodes import Node, YamlParser

MAX_FILES = 100


def assemble(name: str, read: Callable[[str], bytes]) -> Node:
    """The whole job as one tree, whose nodes still name their own files. `read` raises InputError."""
    files = _Files(read)
    return files.joined(files.parser.parse(name, read(name)), chain=(posixpath.normpath(name),))


class _Files:
    def __init__(self, read: Callable[[str], bytes]) -> None:
        self.parser = YamlParser()
        self._read = read
        self._count = 1

    def joined(self, root: Node, chain: tuple[str, ...]) -> Node:
        """`chain` holds the files that led to this one."""
        if root.value is None:
            return root
        if not isinstance(root.value, dict):
            root.refuse("a job file is a mapping; write `key: value` lines, such as `name: smoke`")
        own, shared = {}, Node(None, root.file, root.line)
        for key, node in root.value.items():
            if folded(key) == "include":
                for reference in _items(node):
                    included = self._open(reference, chain)
                    shared = _merged(shared, self.joined(included, (*chain, included.file)), Job)
            elif folded(key) == "expectations":
                own[key] = replace(node, value=self._expectations(node, chain))
            else:
                own[key] = node
        return _merged(shared, replace(root, value=own), Job)

    def _expectations(self, node: Node, chain: tuple[str, ...]) -> list[Node]:
        entries = []
        for item in _items(node):
            entries += _items(self._open(item, chain)) if isinstance(item.value, str) else [item]
        return entries

    def _open(self, reference: Node, chain: tuple[str, ...]) -> Node:
        if not isinstance(reference.value, str) or not reference.value.isprintable():
            reference.refuse("expected the name of a YAML file, as in `include: [shared.yaml]`")
        name = posixpath.normpath(posixpath.join(posixpath.dirname(reference.file), reference.value.strip()))
        if name in chain:
            reference.refuse(f"files include each other ({' -> '.join((*chain, name))}); remove one include")
        self._count += 1
        if self._count > MAX_FILES:
            reference.refuse(f"the job reads more than {MAX_FILES} files; include fewer")
        try:
            data = self._read(name)
        except InputError as error:
            reference.refuse(f"cannot read {quoted(reference.value)}, relative to this file: {error}")
        return self.parser.parse(name, data)


def _items(node: Node) -> list[Node]:
    if isinstance(node.value, list):
        return node.value
    return [] if node.value is None else [node]


def _merged(base: Node, own: Node, annotation: Any) -> Node:
    """Mappings merge, and any other value replaces. A key without a value changes nothing."""
    if own.value is None:
        return base
    if not (isinstance(base.value, dict) and isinstance(own.value, dict)):
        return own
    section = _section(annotation)
    # A section's keys have no letter case, but names and environment variables do.
    identity = folded if section else str
    inherited = {identity(key): key for key in base.value}
    merged = dict(base.value)
    for key, node in own.value.items():
        if (earlier := inherited.pop(identity(key), None)) is None:
            merged[key] = node
        else:
            merged[earlier] = _merged(base.value[earlier], node, _value_type(annotation, key))
    return replace(own, value=merged)


def _section(annotation: Any) -> type[YamlMapping] | None:
    """The section that a mapping stands for where `annotation` is expected, if any."""
    if get_origin(annotation) is dict:
        return None
    if isinstance(annotation, type) and issubclass(annotation, YamlMapping):
        return annotation
    return next(filter(None, map(_section, get_args(annotation))), None)


def _value_type(annotation: Any, key: str) -> Any:
    if section := _section(annotation):
        sections = KINDS.values() if section is Suite else [section]
        fields = (each.fields_by_key().get(folded(key)) for each in sections)
        return next((field.annotation for field in fields if field), None)
    return get_args(annotation)[-1] if get_origin(annotation) is dict else None
