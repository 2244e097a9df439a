"""List, add and remove named data sets: the stored ones and the simulated panel."""

import re
from functools import lru_cache
from pathlib import Path

from nantonac.core.dataset import Dataset, Origin
from nantonac.core.disk_cache import prune_cache
from nantonac.core.errors import NantonacError
from nantonac.core.messages import Parameter
from nantonac.datasets import store
from nantonac.datasets.downloads import SUSHI, find_download
from nantonac.datasets.sushi.catalogue import get_sushi_catalogue
from nantonac.datasets.sushi.panel import PANEL_NAME, PANEL_SIZE

SERVED_DATA_VARIABLE = "NANTONAC_DATA"  # How `serve --data` reaches the app.
_COPY_RULE = (
    "for the organiser only: visitors never see it, even if the study is published. "
    "Withdrawals and deleting the study do not change it."
)
ORIGIN_NOTES: dict[Origin, str] = {
    "study": f"A copy of a study made by `data add` is {_COPY_RULE}",
    "study-copy": f"A copy of a study is {_COPY_RULE}",
    "presumed-study-copy": (
        "A data set from an older version with respondent ids like r1, r2 is presumed to be a "
        "copy of a study, and is for the organiser only. If it is not one, add its file again "
        "with `nantonac data add FILE --name NAME --replace`."
    ),
}


def get_default_source_name() -> str:
    """SUSHI if it is stored, else the panel. A copy of a study is never the default."""
    path = store.list_stored_files().get(SUSHI.name)
    # An unreadable file stays the default, so that loading it reports the error.
    return SUSHI.name if path and _read_origin(path) in ("external", None) else PANEL_NAME


def list_source_names(organiser: bool = False) -> list[str]:
    """The stored data sets and the panel. Copies of studies are listed only if `organiser`."""
    paths = store.list_stored_files()
    return [
        *(name for name in paths if organiser or _read_origin(paths[name]) == "external"),
        PANEL_NAME,
    ]


def list_origin_notes() -> list[str]:
    """The access rule for each kind of study copy among the stored data sets."""
    origins = set(map(_read_origin, store.list_stored_files().values()))
    return [note for origin, note in ORIGIN_NOTES.items() if origin in origins]


def add_dataset(dataset: Dataset, name: str | None = None, overwrite: bool = False) -> str:
    """Store `dataset` and return its name. Replacing different data requires `overwrite`."""
    name = name or _derive_name(dataset)
    if name.casefold() == PANEL_NAME:
        raise NantonacError(f"The name {PANEL_NAME!r} is reserved for the panel. Choose another.")
    paths = store.list_stored_files()
    # Some file systems are case-insensitive.
    name = next((stored for stored in paths if stored.casefold() == name.casefold()), name)
    if not overwrite and name in paths and _has_different_data(paths[name], dataset):
        raise NantonacError(
            t"A different data set is already called {name!r}. Choose another name "
            t"({Parameter('name')}), or replace it ({Parameter('overwrite', True)})."
        )
    store.save_dataset(dataset, name)
    return name


def fetch_dataset(name: str, url: str | None = None, overwrite: bool = False) -> str:
    """Download and store a public data set. The caller must display its terms first."""
    download = find_download(name)
    return add_dataset(download.fetch_dataset(url), download.name, overwrite)


def remove_dataset(name: str) -> None:
    if name not in store.list_stored_files():
        raise NantonacError(f"No stored data set is called {name!r}. See `nantonac data list`.")
    store.list_stored_files()[name].unlink()
    prune_cache()


def get_source_metadata(name: str) -> store.DatasetMetadata:
    if name == PANEL_NAME:
        return store.DatasetMetadata(
            PANEL_SIZE, len(get_sushi_catalogue()), simulated=True, origin="external"
        )
    return store.read_metadata(store.list_stored_files()[name])


def get_file_version(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_mtime_ns, status.st_ino


def _read_origin(path: Path) -> Origin | None:
    """The origin of the stored data set at `path`, or None if the file is unreadable."""
    try:
        return _read_cached_origin(path, get_file_version(path))
    except NantonacError, OSError:
        return None


@lru_cache(maxsize=1024)
def _read_cached_origin(path: Path, file_version: tuple[int, int]) -> Origin:
    return store.read_metadata(path).origin


def _has_different_data(path: Path, dataset: Dataset) -> bool:
    try:
        stored = store.read_dataset(path)
    except store.CorruptDatasetError:
        return False
    if stored.origin == "study-copy" and not dataset.is_from_study:
        return True  # Overwriting would make the copy public.
    return (
        stored.answers_fingerprint != dataset.answers_fingerprint
        or stored.respondents != dataset.respondents
        or any(attribute not in dataset.attributes for attribute in stored.attributes)
    )


def _derive_name(dataset: Dataset) -> str:
    if dataset.items is get_sushi_catalogue() and not (dataset.simulated or dataset.is_from_study):
        return SUSHI.name
    stem = re.sub(r"\.[a-zA-Z]{2,4}$", "", dataset.source)
    return re.sub(r"[^\w.]+", "-", stem).strip("-.")[:60] or "data"
