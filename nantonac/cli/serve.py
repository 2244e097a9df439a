"""`nantonac serve` and `nantonac reset-key`."""

import gc
import os
import runpy
import socket
import sys
from typing import Annotated

from typer import Option

from nantonac.cli import options, signals, streams
from nantonac.core.errors import NantonacError
lazy from nantonac.api import loading
lazy from nantonac.auth import keys
lazy from nantonac.classroom import addresses
lazy from nantonac.core.dataset import SOURCE_PREFIX
lazy from nantonac.core.paths import BUNDLE_DIRECTORY
lazy from nantonac.datasets.sources import ORIGIN_NOTES, SERVED_DATA_VARIABLE
lazy from nantonac.runtime.model_cache import start_spare_fit_workers
lazy from nantonac.survey.service import StudyService


def serve(
    host: Annotated[
        str, Option(help="Where to listen. 0.0.0.0 lets other devices connect.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=1, max=65535)] = 8501,
    data: options.DataOption = None,
    public_url: Annotated[
        str | None,
        Option(help="The address that a class's phones use, if not this machine's own."),
    ] = None,
) -> None:
    """Start the web app."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        raise NantonacError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Try another --host or --port."
        ) from error

    gc.disable()  # Until the app has started: collections would only slow its imports down.
    if public_url is not None:
        os.environ[addresses.PUBLIC_URL_VARIABLE] = addresses.validate_public_url(public_url)
    if data is not None:
        # A bad source should fail here, not on a visitor's page.
        if data.startswith(SOURCE_PREFIX):
            with StudyService() as studies:  # `load` would keep a second store open.
                studies.load_study_dataset(data)
        elif (dataset := loading.load(data, use_cache=True)).is_from_study:
            raise NantonacError(f"{data} cannot be served. {ORIGIN_NOTES[dataset.origin]}")
        else:
            start_spare_fit_workers(dataset)
        os.environ[SERVED_DATA_VARIABLE] = data

    # The server has its own signal handlers, and its log contains colour sequences.
    signals.remove_signal_handlers()
    streams.unwrap_standard_streams()
    flags = [f"--server.address={host}", f"--server.port={port}"]
    sys.argv = ["streamlit", "run", str(BUNDLE_DIRECTORY / "app.py"), *flags]
    runpy.run_module("streamlit", run_name="__main__")


def reset_key() -> None:
    """Make a new organiser's key. The old one stops working at once."""
    with StudyService() as studies:
        print(keys.reset_key(studies))
