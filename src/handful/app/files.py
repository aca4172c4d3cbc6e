"""Where the page keeps its labels, and what it saves."""

from dataclasses import dataclass
from pathlib import Path

from handful.errors import InputError
from handful.outputs.guard import check_output
from handful.outputs.models import check_model_output
from handful.runtime.files import hidden_beside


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
        return cls(labels, model, tables[0], tables[1], tables[2], hidden_beside(labels, "labelling"))
