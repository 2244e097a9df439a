"""Detect the format of a file, directory or zip, and dispatch to its reader."""

from collections.abc import Callable
from dataclasses import replace
from operator import attrgetter
from pathlib import PurePosixPath

from nantonac.core.dataset import Dataset
from nantonac.core.errors import NantonacError
from nantonac.core.messages import Message, Parameter
from nantonac.core.text import format_quoted_list, quote_text
from nantonac.datasets.files import SourceFiles
from nantonac.datasets.movielens import is_movielens, read_movielens
from nantonac.datasets.preflib import is_preflib, read_preflib
from nantonac.datasets.reading import AmbiguousInputError, Reading
from nantonac.datasets.sushi.reader import is_sushi, read_sushi
from nantonac.datasets.tabular import reader
from nantonac.datasets.tabular.detect import Proposal
from nantonac.datasets.tabular.keywords import WIDE_EXPORT_HEADING
from nantonac.datasets.tabular.preview import TablePreview

_TABLE_SUFFIXES = {".csv", ".tsv", *reader.WORKBOOK_SUFFIXES, *reader.STATISTICS_SUFFIXES}


def read_files(files: SourceFiles, reading: Reading) -> Dataset:
    return open_files(files, reading)[1]()


def preview_files(
    files: SourceFiles, reading: Reading
) -> tuple[TablePreview | None, Dataset | NantonacError]:
    """Return a table's preview, even if it cannot be parsed, and the data set or the error."""
    preview = None
    try:
        proposal, parse = open_files(files, reading)
        preview = TablePreview.from_proposal(proposal) if proposal else None
        return preview, parse()
    except NantonacError as error:
        return preview, error


def open_files(
    files: SourceFiles, reading: Reading
) -> tuple[Proposal | None, Callable[[], Dataset]]:
    """Return the proposed schema, if `files` holds a table, and a function that parses it."""
    if is_sushi(files):
        return None, lambda: read_sushi(files)
    if is_movielens(files):
        return None, lambda: read_movielens(files)
    members, notes = _list_data_files(files), list[str]()
    member = members[0]
    if len(members) > 1:
        member = _select_member(files, members, reading.sheet)
        reading = replace(reading, sheet=None)
        others = format_quoted_list([str(other) for other in members if other != member])
        hint = t"Choose with {Parameter('sheet')}."
        notes.append(Message(t"Read the file {quote_text(str(member))}, not {others}. {hint}"))
    name, content = member.name, files.members[member]()
    proposal = None if is_preflib(name, content) else reader.propose_schema(name, content, reading)

    def parse() -> Dataset:
        dataset = (
            reader.parse_proposal(proposal) if proposal else read_preflib(name, content, reading)
        )
        if proposal and any(map(_is_study_export_heading, proposal.view.labels)):
            dataset = replace(dataset, is_study_export=True)
        if dataset.source == files.name and not notes:
            return dataset  # `replace` would validate every answer again.
        return replace(dataset, source=files.name, notes=(*notes, *dataset.notes))

    return proposal, parse


def _is_study_export_heading(heading: str) -> bool:
    return heading == "shown_at_position" or bool(WIDE_EXPORT_HEADING.fullmatch(heading))


def _list_data_files(files: SourceFiles) -> list[PurePosixPath]:
    members = list(files.members)
    if files.has_file("codebook.csv") and files.has_file("long.csv"):  # A study's "all" export.
        members = [member for member in members if member.name.lower() == "long.csv"]
    elif len(members) != 1:
        records = [m for m in members if m.suffix.lower() in reader.JSON_SUFFIXES]
        members = [m for m in members if m.suffix.lower() in _TABLE_SUFFIXES or is_preflib(m.name)]
        members = members or records  # Beside other data, a JSON file is metadata.
        if files.has_file("info.txt"):  # info.txt and metadata.csv are PrefLib's metadata files.
            members = [member for member in members if member.name != "metadata.csv"]
    if not members:
        raise NantonacError(f"{files.name} holds no file of orders or ratings in a known format.")
    return members


def _select_member(
    files: SourceFiles, members: list[PurePosixPath], key: str | None
) -> PurePosixPath:
    """Return the only member whose path, name or stem is `key`."""
    for get_name in (str, attrgetter("name"), attrgetter("stem")):
        matches = [m for m in members if key and get_name(m).casefold() == key.casefold()]
        if len(matches) == 1:
            return matches[0]
    names = list(map(str, members))
    message = t"{files.name} holds {len(members)} data files: {format_quoted_list(names)}. "
    message += t"Load only one, or choose it with {Parameter('sheet')}."
    if all(is_preflib(member.name) for member in members):
        message += t" PrefLib files cannot be joined: their ballots have no respondent ids."
        if files.has_file("codebook.txt"):
            message += t" To keep a study's questions together, export it as long."
    raise AmbiguousInputError(message, "sheet", names)
