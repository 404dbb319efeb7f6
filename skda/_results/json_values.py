"""Typed values come back from JSON, which has lists for tuples, text for enums and dicts for dataclasses."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

_annotations = cache(get_type_hints)


def from_json(annotation: Any, value: Any) -> Any:
    """Give what `json.loads` returned the type that `annotation` names.

    A dataclass's field that the JSON lacks keeps its default, and one that the class lacks is ignored.
    """
    if value is None:
        return None
    container = get_origin(annotation)
    arguments = get_args(annotation)
    if container in (Union, UnionType):
        options = [option for option in arguments if option is not NoneType]
        # A union of several types may hold only those that JSON has, since nothing records which it was.
        return from_json(options[0], value) if len(options) == 1 else value
    if container is tuple and arguments[-1] is not Ellipsis:
        return tuple(from_json(argument, item) for argument, item in zip(arguments, value, strict=True))
    if container in (tuple, list, Sequence):
        items = [from_json(arguments[0], item) for item in value]
        return tuple(items) if container is tuple else items
    if container in (dict, Mapping):
        key_type, item_type = arguments
        return {from_json(key_type, key): from_json(item_type, item) for key, item in value.items()}
    if isinstance(annotation, type) and issubclass(annotation, Enum):
        return annotation(value)
    if isinstance(annotation, type) and is_dataclass(annotation):
        types = _annotations(annotation)
        names = [field.name for field in fields(annotation) if field.name in value]
        return annotation(**{name: from_json(types[name], value[name]) for name in names})
    return value
