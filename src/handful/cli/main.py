"""The command's entry point, and the one place where errors become messages and exit codes."""

import io
import os
import signal
import sys
import warnings
from typing import Annotated

import typer

from handful import __version__
from handful.cli import (
    check,
    count,
    demo,
    evaluate,
    explain,
    export,
    features,
    fit,
    info,
    label,
    predict,
    study,
    suggest,
)
from handful.cli.console import progress_bar, tell
from handful.errors import HandfulError, InputError
from handful.runtime import memory, progress

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"handful {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """An image classifier from a handful of labelled images, which says how far to trust it."""


for command in (
    demo.demo,
    label.label,
    fit.fit,
    predict.predict,
    count.count,
    evaluate.evaluate,
    explain.explain,
    export.export,
    features.features,
    check.check,
    suggest.suggest,
    study.study,
    info.info,
):
    app.command()(command)


def run(arguments: list[str] | None = None) -> int:
    """Run one command and return its exit code: 0 done, 2 bad usage or input, 1 anything else."""
    try:
        with progress.shown_by(progress_bar), warnings.catch_warnings():
            # These say where users' files went, so no setting of Python's may hide them.
            warnings.filterwarnings("default", module=r"handful\.", category=UserWarning)
            warnings.showwarning = lambda message, *details, **more: tell(f"Warning: {message}")
            app(arguments, prog_name="handful")
    except SystemExit as stop:
        return 0 if stop.code == 0 else 2 if stop.code == 2 else 1
    except HandfulError as error:
        tell(f"Error: {error}")
        return 2 if isinstance(error, InputError) else 1
    except (ImportError, OSError) as error:
        if memory.is_library_too_large(error):
            tell(f"Error: {memory.LIBRARY_TOO_LARGE}")
        elif isinstance(error, OSError):
            tell(f"Error: {error.strerror or error}{f' ({error.filename})' if error.filename else ''}.")
        else:
            raise
        return 1
    except MemoryError:
        tell("Error: there is not enough memory. Use fewer images, or a smaller --size or --hidden.")
        return 1
    return 0


def main() -> None:
    if sys.getfilesystemencoding() == "ascii":
        # Such a locale cannot name an accented file, and Python settles the encoding only as it starts.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # The hub's hints about tokens are noise: a download that needs one says so.
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    # Read as the libraries load: no idle pool of BLAS threads, and none of PyTorch's that waits by spinning.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that scratch files are cleared away
    sys.exit(run())
