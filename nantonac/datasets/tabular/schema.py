"""`TableSchema`: the explicit description of a table, and its TOML form."""

import tomllib
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal

lazy import pydantic
lazy import tomli_w

from nantonac.core.dataset import MissingItemPolicy, Role
from nantonac.core.errors import NantonacError
from nantonac.datasets.reading import AnswerKind, BestEnd, ItemsIn

QuestionLayout = Literal["long", "wide", "positions", "lists", "pairs", "best-worst"]
MULTI_ROW_LAYOUTS = frozenset({"long", "pairs", "best-worst"})  # A respondent has several rows.

# The minimum and maximum lengths of `columns`, then those of `outcome_columns`.
_COLUMN_COUNTS = frozendict(
    {"long": (0, 2, 0, 0), "lists": (1, 1, 0, 0), "pairs": (2, 2, 0, 1)}
    | {"best-worst": (2, 1000, 1, 2), "wide": (1, 10**6, 0, 0), "positions": (1, 10**6, 0, 0)}
)


@dataclass(frozen=True)
class QuestionSchema:
    """The columns of one question, and the meaning of their cells.

    Attributes:
        layout: "long" (`columns` is the value column), "wide" (a column per item), "positions"
            (a column per position), "lists" (one column), "pairs" or "best-worst".
        columns: Headings or spreadsheet letters. For pairs and best-worst, the items compared.
        name: The question's id. The default is its kind.
        kind: "orders" or "ratings". Required for the long and wide layouts.
        best: Whether "low" or "high" values are best. The default is rank 1 or the top rating.
            For pairs, "high" means that the outcome names the loser.
        items: Wide: each column's item, if not its heading. "" takes a rank but is no item.
        column_values: Wide, with a column per checkbox: the answer that each column stands for.
        display_column: Wide: lists the displayed `columns` by number, as in "3|1|4". A displayed
            item without a value ranks between the others.
        outcome_columns: Pairs: the winner, if not `columns[0]`. Best-worst: best, then worst.
        separator: Lists: the text between two items.
        question_value: Long: read only the rows that have this text in `question_column`.
        words: A word scale, worst first. With `outcome_columns`, the code of each of `columns`.
        scale: The lowest and highest possible rating. The default is the observed range.
        blank: Additional cell values that mean "no answer".
        missing: Whether an item that an order omits was "not-shown" or "ranked-below".
        role: "preference", "reference" or "other". The default is "preference" for the first
            question and those that repeat it or agree with it.
    """

    __pydantic_config__ = frozendict(extra="forbid", coerce_numbers_to_str=True)

    layout: QuestionLayout
    columns: tuple[str, ...]
    name: str = ""
    kind: AnswerKind | None = None
    best: BestEnd | None = None
    items: tuple[str, ...] = ()
    column_values: tuple[str, ...] = ()
    display_column: str | None = None
    outcome_columns: tuple[str, ...] = ()
    separator: str = ""
    question_value: str | None = None
    words: tuple[str, ...] = ()
    scale: tuple[float, float] | None = None
    blank: tuple[str, ...] = ()
    missing: MissingItemPolicy = "not-shown"
    role: Role | None = None


@dataclass(frozen=True)
class TableSchema:
    """Everything needed to read a table without guessing. Pass it to `load` as `schema`.

    A column is named by its heading or, failing that, by its spreadsheet letter.

    Attributes:
        questions: A `QuestionSchema` per question.
        sheet: A workbook's sheet.
        encoding: A text file's encoding. The default is detected.
        header_rows: The 1-based numbers of the heading rows. Empty if there are none.
        first_row: The first data row. The default is the row after the headings.
        items_in: "rows" transposes the table: its first column then holds the headings.
        exclude_rows: By column, the cell values whose rows are skipped.
        respondent_column: The respondents' ids. The default is to number the rows.
        item_column: Long: the items' ids.
        item_name_column: Long: the items' names, if they differ from the ids.
        question_column: Long: the column that `QuestionSchema.question_value` refers to.
        task_column: The round or task, if a respondent answers a question several times.
        time_column: Long: a timestamp. Of repeated answers, the latest counts.
        average_repeats: Long: whether repeated answers are replicates, and their mean counts.
        attribute_columns: The columns to keep as respondents' attributes.
        case_sensitive: Whether item names that differ only in letter case are different items.

    Example:
        >>> question = nantonac.QuestionSchema("wide", ("Tea", "Pie"), kind="ratings")
        >>> schema = nantonac.TableSchema((question,), respondent_column="id")
    """

    __pydantic_config__ = QuestionSchema.__pydantic_config__

    questions: tuple[QuestionSchema, ...] = ()
    sheet: str | None = None
    encoding: str | None = None
    header_rows: tuple[int, ...] = (1,)
    first_row: int | None = None
    items_in: ItemsIn = "columns"
    exclude_rows: dict[str, tuple[str, ...]] = field(default_factory=dict)
    respondent_column: str | None = None
    item_column: str | None = None
    item_name_column: str | None = None
    question_column: str | None = None
    task_column: str | None = None
    time_column: str | None = None
    average_repeats: bool = False
    attribute_columns: tuple[str, ...] = ()
    case_sensitive: bool = False

    def list_columns(self) -> list[str]:
        """Return the name of every column that is read."""
        names = [getattr(self, f.name) for f in fields(self) if f.name.endswith("_column")]
        names += [
            name
            for q in self.questions
            for name in (*q.columns, *q.outcome_columns, q.display_column)
        ]
        return [name for name in (*names, *self.attribute_columns) if name]

    def to_toml(self) -> str:
        """Serialize the fields that are set."""
        always = ("header_rows", "attribute_columns")
        document = {k: v for k, v in asdict(self).items() if v or k in always}
        blocks = [
            {f.name: value for f in fields(q) if (value := getattr(q, f.name)) != f.default}
            for q in self.questions
        ]
        document.pop("questions", None)
        return "\n[[questions]]\n".join(map(tomli_w.dumps, [document, *blocks]))

    @classmethod
    def from_toml(cls, text: str) -> TableSchema:
        """Parse the output of `to_toml`. Raises NantonacError if it is invalid."""
        try:
            return validate_schema(tomllib.loads(text))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise NantonacError(f"The schema is not valid TOML: {error}.") from error


def validate_schema(document: dict[str, Any]) -> TableSchema:
    """Build a schema from built-in types, and check their types and consistency."""
    try:
        schema = pydantic.TypeAdapter(TableSchema).validate_python(document)
    except pydantic.ValidationError as error:
        detail = error.errors()[0]
        path = ".".join(str(key + 1 if isinstance(key, int) else key) for key in detail["loc"])
        raise NantonacError(f"The schema's {path} is invalid: {detail['msg']}.") from error
    if min((*schema.header_rows, schema.first_row or 1)) < 1:
        raise NantonacError("The schema's header_rows and first_row must be at least 1.")
    for number, q in enumerate(schema.questions, 1):
        low, high, outcome_low, outcome_high = _COLUMN_COUNTS[q.layout]
        is_long = q.layout == "long"
        requirements = {
            f"{low} to {high} columns": low <= len(q.columns) <= high,
            f"{outcome_low} to {outcome_high} outcome_columns": (
                outcome_low <= len(q.outcome_columns) <= outcome_high
            ),
            "kind": q.kind or q.layout not in ("long", "wide"),
            "separator": q.separator or q.layout != "lists",
            "as many items and column_values as columns": (
                {len(q.items), len(q.column_values)} <= {0, len(q.columns)}
            ),
            "respondent_column and item_column": (
                not is_long or (schema.respondent_column and schema.item_column)
            ),
            "question_column": q.question_value is None or schema.question_column,
            "scale with the lowest rating first": not q.scale or q.scale[0] <= q.scale[1],
        }
        for requirement, is_met in requirements.items():
            if not is_met:
                raise NantonacError(
                    f"The schema's question {number} (layout {q.layout}) requires {requirement}."
                )
    return schema
