"""Export a data set as CSV, xlsx or PrefLib."""

import codecs
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from nantonac.core.atomic_files import write_atomically
from nantonac.core.dataset import Dataset
from nantonac.core.errors import NantonacError
from nantonac.core.long_frame import FRAME_METADATA_KEY
from nantonac.core.messages import Parameter
from nantonac.datasets.labels import get_source_label
from nantonac.datasets.preflib import is_preflib, serialize_preflib
from nantonac.datasets.writers import split_frame, stream_csv, stream_xlsx


def build_answer_table(dataset: Dataset) -> pd.DataFrame:
    table = add_question_columns(dataset.to_frame())
    if all(question.role == "preference" for question in dataset.questions):
        table = table.drop(columns="role", errors="ignore")
    # Simulated answers stay labelled outside the app.
    return table.assign(source=get_source_label(dataset)) if dataset.simulated else table


def add_question_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Expand the `attrs` of `Dataset.to_frame` to the `missing` and `role` columns, if needed.

    `frame` may have been filtered since. A column that it already has takes precedence.
    """
    metadata = frame.attrs[FRAME_METADATA_KEY]
    question_ids = set(frame["question"].unique())
    if "ranked-below" in metadata["missing"].values() and "missing" not in frame:
        # An item that nobody ranked needs a row, or it is lost on reading.
        if rows := [row for row in metadata["unranked"] if row["question"] in question_ids]:
            frame = frame.reset_index([n for n in frame.index.names if n and n not in frame])
            frame = pd.concat([frame, pd.DataFrame(rows).filter(list(frame))], ignore_index=True)
        frame = frame.assign(missing=frame["question"].map(metadata["missing"]))
    roles = metadata["roles"]
    remaining_roles = {roles.get(question_id) for question_id in question_ids}
    # A filter that removes every training question selects the remaining ones for training.
    is_reassigned = "preference" in set(roles.values()) - remaining_roles
    # Without the column, the reader infers the roles of all questions but the first.
    if list(roles.values()) != ["preference"] and not is_reassigned and "role" not in frame:
        frame = frame.assign(role=frame["question"].map(roles))
    return frame


def stream_spreadsheet_csv(batches: Iterable[pd.DataFrame]) -> Iterator[bytes]:
    """Start with a byte order mark, which Excel needs to recognise UTF-8."""
    yield codecs.BOM_UTF8
    yield from stream_csv(batches)


def encode_spreadsheet_csv(table: pd.DataFrame) -> bytes:
    return b"".join(stream_spreadsheet_csv(split_frame(table)))


def write_answers(dataset: Dataset, path: Path) -> list[str]:
    """Write a new file in the format of its extension, and return any notes."""
    notes = []
    if path.suffix.lower() == ".xlsx":
        table = build_answer_table(dataset)
        chunks = stream_xlsx(split_frame(table), len(table))
    elif path.suffix.lower() == ".csv":
        chunks = stream_spreadsheet_csv(split_frame(build_answer_table(dataset)))
    elif is_preflib(path.name):
        questions = [question for question in dataset.questions if question.role == "preference"]
        if len(questions) != 1:
            raise NantonacError(
                t"A PrefLib file holds one question. Choose it with {Parameter('question')}."
            )
        text, data_type = serialize_preflib(dataset, questions[0], path.stem)
        chunks = iter([text.encode()])
        if path.suffix != f".{data_type}":
            notes.append(
                f"The extension must be the PrefLib type. Rename it to {path.stem}.{data_type}."
            )
    else:
        raise NantonacError(f"{path.name} has an unknown extension. Use .csv, .xlsx or .soi.")
    with write_atomically(path, overwrite=False) as file:
        file.writelines(chunks)
    return notes
