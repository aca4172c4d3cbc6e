"""Takes the labels, the groups and the split from a table's columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from handful.datasets.collection import split_named
from handful.datasets.headers import is_file_name, label_rank
from handful.datasets.names import bare, class_key, is_number, means_no_label, number_key, words_of
from handful.datasets.origins import ORIGIN_COLUMN
from handful.datasets.records import values_in
from handful.datasets.table import Table
from handful.errors import InputError
from handful.runtime.text import listed

_ASK = "name the right one with --label-column (label_column= in Python)"
_SPLIT_HEADERS = ("set", "subset", "partition", "usage", "dataset", "phase")
_OTHER_RANKS = {"kingdom", "phylum", "order", "family", "genus", "species"}
_TICKS = dict.fromkeys(("", "0", "false", "no"), False) | dict.fromkeys(("1", "true", "yes", "x"), True)
_SPREADSHEET_ERROR = re.compile(r"#(N/A|(REF|VALUE|DIV/0|NUM|NULL)!|NAME\?)")
_WHOLE_NUMBER = re.compile(r"-?(\d+(\.0+|,0)?|\d(\.\d+)?e\+\d\d)")
_NEVER_A_NAME = {"nan", "NaN", "<NA>"}
MAYBE_MISSING = _NEVER_A_NAME | {"NA", "N/A", "NULL"}


class NoLabelsError(InputError):
    """No column of a table seems to hold labels."""


@dataclass(frozen=True)
class ColumnNames:
    """The columns that a user named. None leaves the choice to the rules."""

    label: str | None = None
    group: str | None = None


def group_column(table: Table, wanted: str | None) -> int | None:
    named = None if wanted is None else table.named(wanted)
    return table.named("group") if named is None else named


def split_column(table: Table) -> int | None:
    """The column `split`, or else one whose cells name the parts of a data set."""
    if (named := table.named("split")) is not None:
        return named
    for column, title in enumerate(table.titles):
        called_so = bare(title) in _SPLIT_HEADERS
        values = set(table.values(column)) if label_rank(title) is None else ()
        parts = {split_named(words_of(value) if called_so else [value]) for value in values}
        signs = called_so, bool(parts) and None not in parts, "train" in parts and len(parts - {None}) > 1
        if sum(signs) > 1:
            return column
    return None


def label_columns(table: Table, wanted: str | None, taken: Sequence[int | None]) -> list[int]:
    """One column of labels, several one-hot columns, or none if nothing could be a label."""
    if wanted is not None and (named := table.named(wanted)) is not None:
        return [named]
    free = [column for column in range(len(table.titles)) if column not in taken]
    if (plain := table.named("label")) is not None and plain in free:
        return [plain]
    if wanted is not None:
        raise InputError(f"it has no column {wanted!r}, only {_names(table, range(len(table.titles)))}")

    free = [column for column in free if bare(table.titles[column]) != bare(ORIGIN_COLUMN)]
    free = [column for column in free if not table.counts_rows(column)]
    free = [column for column in free if not any(map(is_file_name, table.values(column)))]
    filled = [column for column in free if table.values(column)]
    one_hot = _one_hot(table, filled)
    # A one-hot column may bear a label's name, such as "defect". Then every row has its tick.
    covered = one_hot if set(_ticks(table, one_hot)) == {1} else []
    if chosen := _by_name(table, [column for column in filled if column not in covered]) or one_hot:
        return chosen
    titled = [column for column in free if table.titles[column] or column in filled]
    if empty := [column for column in titled if label_rank(table.titles[column]) is not None]:
        return empty[:1]
    if not titled or (len(titled) == 1 and not _is_key(table, titled[0])):
        return titled
    raise NoLabelsError(
        f"none of its columns ({_names(table, titled)}) is named 'label'. If one holds the labels, {_ASK}. "
        "If they are in another table, join the two: paths and labels must be in one table"
    )


def labels_in(table: Table, columns: list[int], rows: Sequence[int]) -> list[str]:
    """The labels of `rows`; "" is none."""
    if len(columns) == 1:
        choices = [values_in(table.columns[columns[0]][row]) for row in rows]
    else:
        named = [column for column in columns if not means_no_label(table.titles[column])]
        choices = [[table.titles[at] for at in named if _ticked(table.columns[at][row])] for row in rows]
    for row, labels in zip(rows, choices, strict=True):
        if len(labels) > 1:
            raise InputError(
                f"row {table.numbers[row]} has several labels ({listed(labels)}), but an image has one "
                f"class; keep one, or if another column holds the labels, {_ASK}"
            )
        if labels and _SPREADSHEET_ERROR.fullmatch(labels[0].strip()):
            raise InputError(
                f"row {table.numbers[row]} has the spreadsheet error {labels[0]} as its label; "
                "correct or clear it"
            )
    return ["".join(labels) for labels in choices]


def restored(table: Table) -> Table:
    """Undo what R and pandas do to cells: NA for an empty one, and 2.0 or 1e+05 for a whole number."""
    # Where NA stands among numbers, in any column, it is how this table writes a gap.
    gaps = _NEVER_A_NAME.union(*(_gaps(table.values(at)) for at in range(len(table.titles))))
    return replace(table, columns=[_restored(cells, gaps) for cells in table.columns])


def _restored(cells: list[str], gaps: set[str]) -> list[str]:
    others = {cell.strip() for cell in cells} - MAYBE_MISSING - {""}
    cells = ["" if cell.strip() in gaps else cell for cell in cells]
    if all(_WHOLE_NUMBER.fullmatch(value) for value in others):
        return [cell if cell.strip(" -").isdecimal() else number_key(cell) for cell in cells]
    return cells


def _gaps(values: list[str]) -> set[str]:
    others = set(values) - MAYBE_MISSING
    numeric = others and all(is_number(value) or value.lower() in ("true", "false") for value in others)
    return MAYBE_MISSING.intersection(values) if numeric else set()


def _by_name(table: Table, columns: list[int]) -> list[int]:
    """Several columns with a label's name may stand side by side only if they make the same classes."""
    ranks = {at: rank for at in columns if (rank := label_rank(table.titles[at])) is not None}
    best = sorted(ranks, key=ranks.__getitem__)
    rivals = set(best)
    if best and bare(table.titles[best[0]]) == "class":  # it may be a taxonomic rank
        rivals |= {at for at in columns if _OTHER_RANKS.intersection(words_of(table.titles[at]))}
    if len({_partition(table.columns[at]) for at in rivals}) > 1:
        raise InputError(f"any of its columns {_names(table, sorted(rivals))} could be the label; {_ASK}")
    return best[:1]


def _partition(cells: list[str]) -> tuple[int, ...]:
    firsts: dict[str, int] = {}
    return tuple(firsts.setdefault(class_key(cell), row) for row, cell in enumerate(cells))


def _one_hot(table: Table, columns: list[int]) -> list[int]:
    """Columns of 0 and 1, if no row ticks two of them, or most rows tick just one."""
    binary = [
        column
        for column in columns
        if table.titles[column] and all(number_key(cell.lower()) in _TICKS for cell in table.values(column))
    ]
    ticks = _ticks(table, binary)
    alone = binary == columns and max(ticks, default=0) == 1
    return binary if len(binary) > 1 and (alone or ticks.count(1) > 0.75 * len(ticks)) else []


def _ticks(table: Table, columns: list[int]) -> list[int]:
    """How many of `columns` each row ticks."""
    return [sum(map(_ticked, row)) for row in zip(*(table.columns[at] for at in columns), strict=True)]


def _ticked(cell: str) -> bool:
    return _TICKS[number_key(cell.strip().lower())]


def _is_key(table: Table, column: int) -> bool:
    values = table.values(column)
    return words_of(table.titles[column])[-1:] == ["id"] and len(set(values)) == len(values) > 2


def _names(table: Table, columns: Sequence[int]) -> str:
    return listed(map(table.shown, columns), 20, quoted=True)
