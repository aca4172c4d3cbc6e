"""Lays JSON and JSON Lines out as rows, with a column for each field."""

import ast
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from handful.datasets.collection import split_named
from handful.datasets.headers import Row, is_file_name
from handful.datasets.names import as_text
from handful.errors import InputError
from handful.runtime.text import listed

_Field = tuple[str, ...]  # the keys that lead to a value
_NOT_SPACE = re.compile(r"\S")


def json_rows(text: str) -> list[Row]:
    """The header, then a row for each record. A field with several values holds them as a JSON list."""
    values = list(_documents(text))
    records = [_fields(record) for record in (_records(values[0]) if len(values) == 1 else values)]
    fields = list(dict.fromkeys(field for record in records for field in record))
    return [_titles(fields), *([record.get(field, "") for field in fields] for record in records)]


def values_in(cell: str) -> list[str]:
    """The values of a cell that holds a list or object, as JSON or Python writes it, or else the cell.

    >>> values_in('{"choices": ["cat", "dog"]}'), values_in("['cat']"), values_in("[]"), values_in("[cat]")
    (['cat', 'dog'], ['cat'], [], ['[cat]'])
    """
    if cell.startswith(("[", "{")):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError):
                return [text for _, text in _leaves(parse(cell), ())]
    return [cell]


def _documents(text: str) -> Iterator[Any]:
    decoder, end = json.JSONDecoder(), 0
    while start := _NOT_SPACE.search(text, end):
        try:
            value, end = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise InputError(f"line {error.lineno} is not valid JSON ({error.msg}); correct it") from error
        yield value


def _records(document: Any) -> list[Any]:
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    if any(map(is_file_name, document)):
        return [{"path": path, "label": value} for path, value in document.items()]
    lists = {key: value for key, value in document.items() if isinstance(value, list) and value}
    if len(lists) > 1 and all(is_file_name(str(value[0])) for value in lists.values()):
        # A list of images for each class, or for each part
        role = "split" if all(split_named([key]) for key in lists) else "label"
        return [{"path": path, role: key} for key, paths in lists.items() for path in paths]
    tables = [key for key, value in lists.items() if isinstance(value[0], dict | list)]
    if len(tables) > 1:
        raise InputError(
            f"it holds several tables ({listed(tables)}), but paths and labels must be in one; "
            "join them, or export a CSV file or class folders"
        )
    if tables:
        return lists[tables[0]]
    if not all(isinstance(value, dict | list) for value in document.values()):
        return [document]
    if all(key.isdecimal() for key in document) and not any(key.isdecimal() for key in _inner_keys(document)):
        return list(document.values())  # by rows, under their numbers
    by_row: defaultdict[Any, dict[str, Any]] = defaultdict(dict)  # it is stored by columns, as pandas does
    for key, column in document.items():
        for row, value in column.items() if isinstance(column, dict) else enumerate(column):
            by_row[row][key] = value
    return list(by_row.values())


def _inner_keys(document: dict[str, Any]) -> Iterator[str]:
    for value in document.values():
        yield from value if isinstance(value, dict) else map(str, range(len(value)))


def _fields(record: Any) -> dict[_Field, str]:
    if isinstance(record, list):
        record = {str(place): value for place, value in enumerate(record, 1)}
    values: defaultdict[_Field, dict[str, None]] = defaultdict(dict)
    for field, text in _leaves(record, ()):
        values[field][text] = None
    return {
        field: next(iter(texts)) if len(texts) == 1 else json.dumps(list(texts), ensure_ascii=False)
        for field, texts in values.items()
    }


def _leaves(value: Any, field: _Field) -> Iterator[tuple[_Field, str]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(inner, (*field, key))
    elif isinstance(value, list):
        for inner in value:
            yield from _leaves(inner, field)
    else:
        yield field, as_text(value) or ""


def _titles(fields: list[_Field]) -> Row:
    """The outermost field with a key goes by that key alone, unless it is part of a prediction or draft."""
    short: dict[_Field, _Field] = {}
    for field in sorted(fields, key=len):
        if not any(key.lower().startswith(("predict", "draft")) for key in field[:-1]):
            short.setdefault(field[-1:], field)
    return [".".join(field[-1:] if short.get(field[-1:]) == field else field) for field in fields]
