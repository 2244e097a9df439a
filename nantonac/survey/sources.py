"""List and load sources, studies included, according to who is viewing."""

from collections.abc import Hashable

import pandas as pd

from nantonac.api.loading import load
from nantonac.core.dataset import SOURCE_PREFIX, Dataset, Origin
from nantonac.core.errors import NantonacError
from nantonac.datasets import store
from nantonac.datasets.downloads import DOWNLOADS
from nantonac.datasets.sources import (
    get_default_source_name,
    get_source_metadata,
    list_source_names,
)
from nantonac.survey.service import StudyService

_ORIGIN_STATUSES: dict[Origin, str] = {
    "study-copy": "copy of a study, organiser only",
    "presumed-study-copy": "presumed copy of a study, organiser only",
}


def load_for_viewer(
    studies: StudyService, name: str, organiser: bool, pin: Hashable = None
) -> Dataset | None:
    """Return the stored data set or study `name`, or None if it is missing or not permitted.

    `name` may come from a browser, so it is never read as a path. For `pin`, see `SnapshotCache`.
    """
    if name.startswith(SOURCE_PREFIX):
        try:
            return studies.load_study_snapshot(name, organiser, pin)
        except NantonacError:
            return None
    if name not in list_source_names(organiser):
        return None
    dataset = load(name)
    # The file may have been replaced by a copy of a study since it was listed.
    return dataset if organiser or not dataset.is_from_study else None


def list_sources(studies: StudyService | None = None) -> pd.DataFrame:
    """List the stored data sets, the panel, the studies and the available downloads."""
    if studies is None:
        with StudyService() as studies:
            return list_sources(studies)
    rows: list[tuple[str, str, int | None, int | None]] = []
    for name in list_source_names(organiser=True):
        try:
            metadata = get_source_metadata(name)
        except NantonacError as error:
            rows.append((name, str(error), None, None))
            continue
        status = "simulated" if metadata.simulated else "installed"
        if metadata.origin in _ORIGIN_STATUSES:
            status = "simulated " * metadata.simulated + _ORIGIN_STATUSES[metadata.origin]
        status += ", the default" if name == get_default_source_name() else ""
        rows.append((name, status, metadata.respondent_count, metadata.item_count))
    try:
        for study in studies.list_studies().to_dict("records"):
            flags = [flag for flag in ("published", "simulated") if study[flag]]
            status = ", ".join([f"{study['state']} study", *flags])
            rows.append((SOURCE_PREFIX + study["code"], status, study["answered"], study["items"]))
    except NantonacError as error:
        rows.append((f"{SOURCE_PREFIX}…", str(error), None, None))
    for name in sorted(DOWNLOADS.keys() - store.list_stored_files().keys()):
        rows.append((name, f"get it with `nantonac data fetch {name}`", None, None))
    table = pd.DataFrame(rows, columns=["name", "status", "respondents", "items"])
    return table.astype({"respondents": "Int64", "items": "Int64"})
