"""A study's results as CSV files. Errors are fractions."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from handful.runtime.tables import write_table
from handful.study.results import RUNS, SUMMARY, Outcome
from handful.study.summary import Cell

Row = dict[str, str | float | None]


def write_spreadsheets(folder: Path, summaries: Sequence[tuple[Outcome, list[Cell]]]) -> None:
    for name, rows_of in {RUNS: _run_rows, SUMMARY: _summary_rows}.items():
        rows = [row for outcome, cells in summaries for row in rows_of(outcome, cells)]
        write_table(folder / name, list(rows[0]), ([_cell(value) for value in row.values()] for row in rows))


def _cell(value: str | float | None) -> str | float:
    return "" if value is None else round(value, 6) if isinstance(value, float) else value


def _run_rows(outcome: Outcome, cells: list[Cell]) -> Iterator[Row]:
    chosen = {id(run) for cell in cells for run in cell.chosen}
    for run in outcome.runs:
        yield {
            "experiment": outcome.experiment.name,
            "method": run.method,
            "images": run.size,
            "seed": run.seed,
            "setting": run.setting,
            "chosen": int(id(run) in chosen),
            "error": run.error,
            "held_out_loss": run.held_out_loss,
            "steps": run.steps,
            "steps_to_converge": run.steps_to_converge,
            "reconstruction_loss": run.reconstruction_loss,
            "failure": run.failure,
        }


def _summary_rows(outcome: Outcome, cells: list[Cell]) -> Iterator[Row]:
    for cell in cells:
        best, gap = cell.best_on_test, cell.difference
        yield {
            "experiment": outcome.experiment.name,
            "method": cell.method,
            "images": cell.size,
            "seeds": len(cell.chosen),
            "failed_seeds": cell.failed_seeds,
            "error": cell.error.mean if cell.error else None,
            "deviation": cell.error.deviation if cell.error else None,
            "baseline": cell.baseline,
            "difference": gap.mean if gap else None,
            "difference_low": gap.low if gap else None,
            "difference_high": gap.high if gap else None,
            "best_on_test_error": best.error.mean if best and best.error else None,
            "best_on_test_setting": best.setting if best else None,
            "published_error": cell.published,
        }
