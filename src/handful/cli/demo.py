"""`handful demo`."""

import inspect
import shlex
from pathlib import Path
from typing import Annotated

import typer

from handful.cli.evaluate import evaluate
from handful.cli.fit import fit
from handful.cli.predict import predict
from handful.model.recipe import Recipe


def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to work.")] = Path("handful-demo"),
) -> None:
    """Do the whole job on scikit-learn's bundled digits, with no download."""
    from handful.datasets.demo import write_digits

    write_digits(folder)
    train, test, model, results = (
        folder / name for name in ("train", "test", "digits.handful", "results.csv")
    )
    _show("fit", train, "-o", model, "--no-pretrained")
    inspect.unwrap(fit)(data=[str(train)], output=model, recipe=Recipe(pretrained=False))
    _show("predict", model, test, "-o", results)
    predict(model, [str(test)], results)
    _show("evaluate", model, test)
    evaluate(model, [str(test)])


def _show(*words: object) -> None:
    print(f"\n$ handful {shlex.join(map(str, words))}", flush=True)
