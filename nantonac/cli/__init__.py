"""The command-line interface. It imports the library lazily, so that `--help` is fast."""

import atexit
import gc
import os
import sys
import warnings

import typer

from nantonac.cli import (
    analyze,
    data,
    evaluate,
    recommend,
    reproduce,
    serve,
    signals,
    streams,
    study,
)
from nantonac.cli.output import format_option
from nantonac.cli.progress import start_command_clock
from nantonac.core.atomic_files import remove_abandoned_directories
from nantonac.core.disk_cache import prune_cache
from nantonac.core.errors import DataWarning, NantonacError, SkippedMethodWarning
from nantonac.core.messages import render_message

app = typer.Typer(
    description="Collaborative filtering on orders and ratings.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("serve")(serve.serve)
app.command("recommend")(recommend.recommend_items)
app.command("methods")(recommend.list_methods)
app.command("evaluate")(evaluate.evaluate_methods)
app.command("analyze")(analyze.analyze_dataset)
app.command("reproduce")(reproduce.reproduce_paper)
app.add_typer(data.app, name="data")
app.add_typer(study.app, name="study")
app.command("reset-key")(serve.reset_key)


def main() -> None:
    start_command_clock()
    atexit.register(gc.freeze)  # The final collection would take 0.1 s to scan every module.
    gc.set_threshold(50_000)  # Collections during the imports would take another 0.1 s.
    # On small matrices, BLAS threads only contend with each other and with the server's threads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for category in (SkippedMethodWarning, DataWarning):  # Commands print these as notes.
        warnings.simplefilter("ignore", category)
    streams.wrap_standard_streams()
    signals.install_signal_handlers()
    try:
        remove_abandoned_directories()
        prune_cache()
        try:
            app(prog_name="nantonac")
        finally:
            if sys.stdout:
                sys.stdout.flush()
    except NantonacError as error:
        print(f"Error: {render_message(error.message, format_option)}", file=sys.stderr)
        sys.exit(2)
    finally:
        signals.remove_signal_handlers()
        streams.unwrap_standard_streams()
