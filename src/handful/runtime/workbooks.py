"""Writes a table as an .xlsx workbook, whose bytes depend on the cells alone."""

import errno
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from openpyxl import LXML, Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.writer.excel import ExcelWriter

from handful.errors import InputError

ROWS, COLUMNS = 2**20, 2**14
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_SHEET_END = b"</worksheet>"
_XML_ERRORS: tuple[type[Exception], ...] = ()
if LXML:  # openpyxl writes through lxml wherever that is installed
    from lxml.etree import SerialisationError  # type: ignore[import-untyped]

    _XML_ERRORS = (SerialisationError,)


def write_workbook(path: Path, table: Iterable[Sequence[str | float]]) -> None:
    workbook = Workbook(write_only=True)
    workbook.properties.creator = "handful"
    workbook.properties.created = workbook.properties.modified = datetime(*ZipInfo().date_time)
    sheet = workbook.create_sheet()
    sheet.freeze_panes = "A2"
    sheet.column_dimensions["A"].width = 50
    with _xml_errors_explained(), _closed_after(sheet):
        for number, row in enumerate(table, 1):
            if number > ROWS or len(row) > COLUMNS:
                raise InputError(
                    f"An .xlsx sheet ends at {ROWS:,} rows of {COLUMNS:,} cells. Write a .csv file."
                )
            sheet.append([_cell(sheet, value) for value in row])
    with path.open("wb") as file, _UndatedZip(file, "w") as archive:
        ExcelWriter(workbook, archive).write_data()


def _cell(sheet: Any, value: str | float) -> object:
    if not isinstance(value, str):
        return value
    cell = WriteOnlyCell(sheet, _NOT_IN_XML.sub(lambda match: ascii(match[0])[1:-1], value))
    cell.data_type = "s"
    cell.number_format = "@"  # so that a label typed in later, such as 007, stays as typed
    return cell


@contextmanager
def _closed_after(sheet: Any) -> Iterator[None]:
    """An open sheet prints a traceback when it is collected."""
    try:
        yield
    except BaseException:
        with suppress(OSError, StopIteration, *_XML_ERRORS):  # a failed write fails again, in other words
            sheet.close()
        raise
    sheet.close()


@contextmanager
def _xml_errors_explained() -> Iterator[None]:
    """openpyxl gathers a sheet's rows in the temporary folder, so that is the disk which is full."""
    try:
        yield
    except _XML_ERRORS as error:  # lxml gives only the error's name, such as IO_ENOSPC
        code = getattr(errno, str(error).removeprefix("IO_"), errno.EIO)
        raise _temporary_fault(code) from error


def _temporary_fault(code: int) -> OSError:
    return OSError(code, f"{os.strerror(code)} in the temporary folder {tempfile.gettempdir()}")


class _UndatedZip(ZipFile):
    """Gives every part the same date, where `ZipFile` would give it the present time."""

    def writestr(self, zinfo_or_arcname: Any, data: Any, *options: Any, **more: Any) -> None:
        super().writestr(ZipInfo(zinfo_or_arcname), data, ZIP_DEFLATED)

    def write(self, filename: Any, arcname: Any = None, *options: Any, **more: Any) -> None:
        member = ZipInfo(arcname)
        member.compress_type, member.file_size = ZIP_DEFLATED, Path(filename).stat().st_size
        with Path(filename).open("rb") as source, self.open(member, "w") as target:
            shutil.copyfileobj(source, target)
            source.seek(max(0, source.tell() - len(_SHEET_END)))
            if source.read() != _SHEET_END:  # lxml says nothing when its last write fails
                raise _temporary_fault(errno.ENOSPC)
