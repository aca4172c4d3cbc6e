"""Where the page keeps its labels, and what it saves."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from handful.errors import InputError
from handful.outputs.guard import check_output
from handful.outputs.models import check_model_output
from handful.runtime.files import clear_scratch, hidden_beside
from handful.runtime.ownership import receipt_of


@dataclass(frozen=True)
class Files:
    labels: Path
    model: Path
    table: Path  # of all images
    counts: Path
    folder_counts: Path
    journal: Path

    @classmethod
    def beside(cls, labels: Path, model: Path | None) -> "Files":
        """Refuses now what could not be written after hours of labelling."""
        check_output(labels, inputs=(), suffixes=(".csv", ".xlsx"))
        model = model or labels.with_suffix(".handful")
        check_model_output(model)
        tables = [labels.with_stem(f"{labels.stem}-{end}") for end in ("all", "counts", "counts-by-folder")]
        if model.resolve() in [table.resolve() for table in (labels, *tables)]:
            raise InputError(f"{model} is one of the page's tables. Give the model another name.")
        # Threads write them much later, when the working folder may be another.
        return cls(
            *(path.absolute() for path in (labels, model, *tables, hidden_beside(labels, "labelling")))
        )

    def clear_scratch(self) -> None:
        """What killed writes left. Call it while the journal is locked, or another run may be writing."""
        tables = self.labels, self.table, self.counts, self.folder_counts
        for path in (self.model, *tables, *map(receipt_of, tables)):
            with suppress(OSError):
                clear_scratch(path)
