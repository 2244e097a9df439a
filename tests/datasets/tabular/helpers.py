"""Read a table from text, and list a data set's answers as dictionaries."""

from textwrap import dedent

from hypothesis import strategies as st

from nantonac.cli.output import format_option
from nantonac.core.messages import join_messages, render_message
from nantonac.datasets.files import SourceFiles
from nantonac.datasets.formats import read_files
from nantonac.datasets.reading import Reading

# Four people's orders. None is its own inverse, so places mistaken for ranks would show.
ORDERS = [
    {"Tea": 2, "Café": 3, "Juice": 1},
    {"Tea": 3, "Café": 1, "Juice": 2},
    {"Tea": 2, "Café": 3, "Juice": 1},
    {"Tea": 3, "Café": 1, "Juice": 2},
]
RATINGS = [
    {"Tea": 4, "Café": 4, "Juice": 5},
    {"Tea": 1, "Café": 5},
    {"Tea": 2, "Café": 1, "Juice": 2},
    {"Tea": 3, "Café": 5, "Juice": 3},
]


def read_file(name, content, reading):
    return read_files(SourceFiles.from_bytes(name, content), reading)


def read_csv(text, **options):
    return read_file("poll.csv", dedent(text).lstrip("\n").encode(), Reading(**options))


def list_answers(dataset, question=0):
    """For each respondent who answered, item name → rank or rating."""
    rows = dataset.questions[question].answers
    by_row = {}
    for row, item, value in zip(rows.row, rows.item, rows.value, strict=True):
        by_row.setdefault(row, {})[dataset.items[item].name] = value
    return list(by_row.values())


def format_notes(dataset):
    """The notes as the command line prints them."""
    return render_message(join_messages(dataset.notes), format_option)


@st.composite
def corrupt_bytes(draw, samples):
    """One of the samples, with a few stretches of its bytes replaced."""
    content = draw(st.sampled_from(samples))
    marks = [b"", b",", b";", b'"', b"\n", b"{", b"[", b"0", b"-1", b"1e99", b"9" * 30, b"\x00"]
    for _ in range(draw(st.integers(1, 4))):
        start = draw(st.integers(0, len(content)))
        end = start + draw(st.sampled_from([0, 1, 2, 10, 10_000]))
        content = (
            content[:start] + draw(st.sampled_from(marks) | st.binary(max_size=4)) + content[end:]
        )
    return content
