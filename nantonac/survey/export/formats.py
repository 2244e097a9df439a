"""Export a study's responses as CSV, xlsx or zip files."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from nantonac.core.atomic_files import write_atomically
from nantonac.core.errors import NantonacError
from nantonac.datasets.export import stream_spreadsheet_csv
from nantonac.datasets.preflib import serialize_preflib
from nantonac.datasets.writers import split_frame, stream_xlsx, stream_zip
from nantonac.survey.definition.study import Study
from nantonac.survey.export import tables
from nantonac.survey.export.sushi_layout import build_sushi_files, find_sushi_steps
from nantonac.survey.responses import Responses

FORMATS = {
    "long": "CSV: a row per item sorted or rated",
    "wide": "CSV: a row per respondent, a column per step and item",
    "xlsx": "The wide table as a workbook",
    "respondents": "CSV: each respondent's flags, times, moves, choices and texts",
    "codebook": "CSV: what every column, question, value and item means",
    "preflib": "Zip: a PrefLib file per question",
    "sushi": "Zip: the three files of the SUSHI data",
    "all": "Zip: the four CSV files, the workbook and the study's definition",
}
_BATCH_BUILDERS: dict[str, Callable[[Responses, bool], Iterable[pd.DataFrame]]] = {
    "long": tables.build_long_batches,
    "wide": tables.build_wide_batches,
    "respondents": lambda *arguments: split_frame(tables.build_respondent_table(*arguments)),
    "codebook": lambda responses, _: [tables.build_codebook(responses)],
}
_MEDIA_TYPES = {
    "csv": "text/csv",
    "zip": "application/zip",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
# Above this many answers, counting each item, a CSV file may exceed 2 GiB. Smaller archives avoid
# ZIP64, which some programs cannot read.
_MAX_ZIP32_ANSWERS = 500_000


@dataclass(frozen=True)
class ExportFile:
    filename: str
    chunks: Iterator[bytes]  # The content, which is generated during the iteration.
    media_type: str

    def write(self, path: Path) -> None:
        """Write to a new file at `path` that only its owner can read."""
        with write_atomically(path, overwrite=False) as file:
            for chunk in self.chunks:
                file.write(chunk)
                if sys.platform == "linux":  # Starts the disk write, so that the fsync is short.
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def list_formats(study: Study) -> dict[str, str]:
    """Return the description of each format that can represent `study`, by name."""
    unsupported = {"sushi"} if find_sushi_steps(study) is None else set()
    if not any(step.has_items for step in study.steps):
        unsupported |= {"long", "preflib"}
    return {name: description for name, description in FORMATS.items() if name not in unsupported}


def export_responses(
    responses: Responses, export_format: str = "long", panel_ids: bool = False
) -> ExportFile:
    """Raise any `NantonacError` here, so that none interrupts the iteration of the chunks."""
    if export_format not in (supported := list_formats(responses.study)):
        hint = f"Choose from {', '.join(supported)}."
        raise NantonacError(f"This study cannot be exported as {export_format!r}. {hint}")
    if export_format == "xlsx":
        suffix, chunks = "xlsx", _stream_workbook(responses, panel_ids)
    elif export_format in _BATCH_BUILDERS:
        suffix, chunks = "csv", _stream_table(responses, export_format, panel_ids)
    else:
        answer_count = sum(answers.value.size for answers in responses.step_answers.values())
        zip64 = export_format == "all" and answer_count > _MAX_ZIP32_ANSWERS
        suffix, chunks = "zip", stream_zip(_build_files(responses, export_format, panel_ids), zip64)
    stored = responses.stored
    name = f"{stored.code}{'-simulated' * stored.simulated}-{export_format}.{suffix}"
    return ExportFile(name, chunks, _MEDIA_TYPES[suffix])


def serialize_definition(study: Study) -> str:
    """Return a self-contained JSON study file, including pictures."""
    return json.dumps(study.to_dict(), ensure_ascii=False, indent=2) + "\n"


def _stream_table(responses: Responses, export_format: str, panel_ids: bool) -> Iterator[bytes]:
    return stream_spreadsheet_csv(_BATCH_BUILDERS[export_format](responses, panel_ids))


def _stream_workbook(responses: Responses, panel_ids: bool) -> Iterator[bytes]:
    return stream_xlsx(tables.build_wide_batches(responses, panel_ids), len(responses.respondents))


def _build_files(
    responses: Responses, export_format: str, panel_ids: bool
) -> dict[str, Iterable[bytes]]:
    """Return the chunks of each file in the archive, by name."""
    files: dict[str, Iterable[bytes]]
    if export_format == "all":
        files = {
            f"{name}.csv": _stream_table(responses, name, panel_ids) for name in _BATCH_BUILDERS
        }
        with suppress(NantonacError):  # The table exceeds Excel's limits.
            files["wide.xlsx"] = _stream_workbook(responses, panel_ids)
        return files | {"study.json": [serialize_definition(responses.study).encode()]}
    # The .txt suffix keeps `load` from treating the codebook as a second data set.
    files = {"codebook.txt": _stream_table(responses, "codebook", False)}
    if export_format == "sushi":
        return files | build_sushi_files(responses, find_sushi_steps(responses.study) or [])
    for question in responses.dataset.questions:
        text, data_type = serialize_preflib(responses.dataset, question, stem=question.id)
        files[f"{question.id}.{data_type}"] = [text.encode()]
    return files
