"""Read GroupLens's MovieLens ratings: the 100K, 1M, 10M and CSV layouts."""

import csv
import io
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from nantonac.core import limits
from nantonac.core.arrays import Bools, Floats, Ints
from nantonac.core.catalogue import Catalogue, Item
from nantonac.core.dataset import Dataset, Question
from nantonac.core.errors import NantonacError
from nantonac.core.text import normalize_header
from nantonac.datasets.files import SourceFiles
from nantonac.datasets.tabular.text import decode_text

_RATINGS_HEADER = b"userid,movieid,rating"
_MOVIE_COLUMNS = ("movieid", "title", "genres")
_NO_GENRE = {"", "(no genres listed)", "unknown"}
# The last columns of u.item, each a 0 or a 1.
_FLAGGED_GENRES = (
    *("unknown", "Action", "Adventure", "Animation", "Children's", "Comedy", "Crime"),
    *("Documentary", "Drama", "Fantasy", "Film-Noir", "Horror", "Musical", "Mystery"),
    *("Romance", "Sci-Fi", "Thriller", "War", "Western"),
)


@dataclass(frozen=True)
class _ReleaseLayout:
    ratings_file: str
    ratings_separator: str
    movies_file: str
    movies_separator: str
    header_lines: int = 0


_LAYOUTS = (
    _ReleaseLayout("ratings.dat", "::", "movies.dat", "::"),
    _ReleaseLayout("u.data", "\t", "u.item", "|"),
    _ReleaseLayout("ratings.csv", ",", "movies.csv", ",", header_lines=1),
)


def is_movielens(files: SourceFiles) -> bool:
    return _detect_layout(files) is not None


def read_movielens(files: SourceFiles) -> Dataset:
    layout = _detect_layout(files)
    if layout is None:
        raise NantonacError(f"{files.name} holds no MovieLens ratings. Load the directory or zip.")
    user, movie, rating = _read_ratings(files, layout)
    respondent, user_ids = pd.factorize(user, sort=True)
    item, movie_ids = pd.factorize(movie, sort=True)
    question = Question.from_entries("rating", "rating", len(user_ids), respondent, item, rating)
    if ((np.diff(question.answers.row) == 0) & (np.diff(question.answers.item) == 0)).any():
        is_duplicate = pd.Index(respondent * len(movie_ids) + item).duplicated()
        _reject_lines(files, layout, is_duplicate, "rates a film that this user has rated already")
    notes: tuple[str, ...] = ()
    if files.has_file(layout.movies_file):
        movies = _read_movies(files, layout)
        is_unknown = ~np.isin(movie_ids, list(movies))[item]
        _reject_lines(files, layout, is_unknown, f"rates a film that {layout.movies_file} lacks")
    else:
        movies = {key: Item(str(key), f"Film {key}") for key in movie_ids.tolist()}
        notes = (f"Films have no titles: {layout.movies_file} is missing. Load the directory.",)
    scale = (1.0 if (rating == rating.round()).all() else 0.5, 5.0)
    items = Catalogue(movies[key] for key in movie_ids.tolist())
    respondents = tuple(map(str, user_ids.tolist()))
    return Dataset(items, respondents, (replace(question, scale=scale),), files.name, notes=notes)


def _detect_layout(files: SourceFiles) -> _ReleaseLayout | None:
    for layout in _LAYOUTS:
        if not files.has_file(layout.ratings_file):
            continue
        if not layout.header_lines:
            return layout
        # ratings.csv is a common name, so also require movies.csv and the MovieLens header.
        if files.has_file(layout.movies_file):
            start = files.read_file(layout.ratings_file)[:80].removeprefix(b"\xef\xbb\xbf")
            if start.replace(b'"', b"").lower().startswith(_RATINGS_HEADER):
                return layout
    return None


def _read_ratings(files: SourceFiles, layout: _ReleaseLayout) -> tuple[Ints, Ints, Floats]:
    content = files.read_file(layout.ratings_file).rstrip() + b"\n"
    limits.ANSWERS.validate(content.count(b"\n") - 1, layout.ratings_file)
    # Arrow's delimiter is one character, so "::" leaves every other column empty.
    columns = [f"f{index * len(layout.ratings_separator)}" for index in range(3)]
    types = dict(zip(columns, [pa.int64(), pa.int64(), pa.float64()], strict=True))
    try:
        table = arrow_csv.read_csv(
            io.BytesIO(content),
            arrow_csv.ReadOptions(skip_rows=layout.header_lines, autogenerate_column_names=True),
            arrow_csv.ParseOptions(delimiter=layout.ratings_separator[0]),
            arrow_csv.ConvertOptions(column_types=types, include_columns=columns, null_values=[]),
        )
    except pa.ArrowException as error:
        cause = _locate_parse_error(files, layout)
        raise files.build_corruption_error(layout.ratings_file, cause) from error
    user, movie, rating = (column.to_numpy() for column in table.columns)
    _reject_lines(files, layout, ~np.isin(rating, np.arange(1, 11) / 2), "is not 0.5 to 5 stars")
    return user, movie, rating


def _read_movies(files: SourceFiles, layout: _ReleaseLayout) -> dict[int, Item]:
    filename, movies = layout.movies_file, dict[int, Item]()
    lines = [(number, line) for number, line in _read_lines(files, filename) if line.strip()]
    header = [normalize_header(name) for _, line in lines[:1] for name in line.split(",")]
    has_names = set(_MOVIE_COLUMNS) <= set(header)
    columns = list(map(header.index, _MOVIE_COLUMNS)) if has_names else range(3)
    for number, line in lines[layout.header_lines :]:
        try:
            cells = _split_line(line, layout.movies_separator)
            key, title, genre_text = (cells[column].strip() for column in columns)
            genres = [genre.strip() for genre in genre_text.split("|")]
            if layout.movies_separator == "|":
                flags = zip(_FLAGGED_GENRES, cells[5:], strict=True)
                genres = [genre for genre, flag in flags if int(flag)]
            categories = tuple(genre for genre in genres if genre not in _NO_GENRE)
            movie = Item(str(int(key)), title or f"Film {key}", categories=categories)
        except (ValueError, IndexError, csv.Error) as error:
            cause = f"line {number:,} is not a film's id, title and genres"
            raise files.build_corruption_error(filename, cause) from error
        if movies.setdefault(int(key), movie) != movie:
            raise files.build_corruption_error(filename, f"line {number:,} repeats a film's id")
    return movies


def _read_lines(files: SourceFiles, filename: str) -> list[tuple[int, str]]:
    """The non-empty lines, with 1-based numbers. 1M is encoded in Latin-1, and 10M in UTF-8."""
    text, _ = decode_text(filename, files.read_file(filename))
    lines = enumerate((line.rstrip("\n") for line in io.StringIO(text, newline=None)), start=1)
    return [(number, line) for number, line in lines if line]


def _split_line(line: str, separator: str) -> list[str]:
    if separator == ",":
        return next(csv.reader([line], strict=True, skipinitialspace=True))
    return line.split(separator)


def _locate_parse_error(files: SourceFiles, layout: _ReleaseLayout) -> str:
    """Describe the first invalid line of the ratings, which Arrow's error does not identify."""
    lines = _read_lines(files, layout.ratings_file)[layout.header_lines :]
    separator_counts = set()
    for number, line in lines:
        try:
            cells = _split_line(line, layout.ratings_separator)
            np.int64(cells[0]), np.int64(cells[1]), float(cells[2])
            separator_counts.add(line.count(layout.ratings_separator[0]))
        except ValueError, IndexError, OverflowError, csv.Error:
            return f"line {number:,} is not a user's id, a film's id and a rating"
        if len(separator_counts) > 1:
            return f"line {number:,} has more or fewer fields than the first"
    return "its numbers cannot be read" if lines else "it holds no ratings"


def _reject_lines(files: SourceFiles, layout: _ReleaseLayout, invalid: Bools, cause: str) -> None:
    if invalid.any():
        number, _ = _read_lines(files, layout.ratings_file)[layout.header_lines + invalid.argmax()]
        raise files.build_corruption_error(layout.ratings_file, f"line {number:,} {cause}")
