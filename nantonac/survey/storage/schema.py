"""The current database schema. A change here requires a migration and a new `VERSION`.

Times are Unix timestamps in seconds. Keys are natural, so rows copy between databases unchanged.
"""

import sqlalchemy as sa

VERSION = "6"

metadata = sa.MetaData()

# Every write to a study first locks its row here, which enforces the quota.
studies = sa.Table(
    "studies",
    metadata,
    sa.Column("code", sa.Text, primary_key=True),
    sa.Column("state", sa.Text, nullable=False),  # draft, open or closed
    sa.Column("published", sa.Boolean, nullable=False),
    sa.Column("simulated", sa.Boolean, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("digest", sa.Text, nullable=False),  # SHA-256 of the definition.
    sa.Column("last_number", sa.Integer, nullable=False),
    sa.Column("withdrawals", sa.Integer, nullable=False),
    sa.Column("changes", sa.Integer, nullable=False),
    sa.Column("stage", sa.Text),  # Rooms only: see `definition.stages`.
    sa.Column("slide", sa.Text),  # Rooms only: the id of the projector's slide.
)

# Separate from `studies`, whose row every answer rewrites, because pictures make it large.
definitions = sa.Table(
    "definitions",
    metadata,
    sa.Column("study", sa.Text, sa.ForeignKey("studies.code", ondelete="CASCADE")),
    sa.Column("definition", sa.Text, nullable=False),
    sa.Column("draft", sa.Text),  # JSON: unapplied edits. See `drafts`.
    sa.PrimaryKeyConstraint("study"),
)

responses = sa.Table(
    "responses",
    metadata,
    sa.Column("study", sa.Text, sa.ForeignKey("studies.code", ondelete="CASCADE")),
    sa.Column("number", sa.Integer),
    sa.Column("receipt_hash", sa.Text, nullable=False),
    sa.Column("panel_id", sa.Text),
    sa.Column("panel_parameters", sa.Text),
    sa.Column("plan", sa.Text, nullable=False),
    sa.Column("steps_done", sa.Integer, nullable=False),
    sa.Column("started_at", sa.Double, nullable=False),
    sa.Column("seen_at", sa.Double, nullable=False),
    sa.Column("held_until", sa.Double, nullable=False),  # When its quota slot expires.
    sa.Column("finished_at", sa.Double),
    # The group with which this response entered public views, and that group's size at the time.
    sa.Column("cohort", sa.Text),
    sa.Column("cohort_size", sa.Integer),
    # The time of the last saved step or the start, while `design_counts` has its unanswered draws.
    sa.Column("reserved_at", sa.Double),
    sa.PrimaryKeyConstraint("study", "number"),
    sa.Index("responses_by_receipt", "receipt_hash", unique=True),
    sa.Index("responses_by_panel_id", "study", "panel_id", unique=True),
    sa.Index("responses_by_lower_panel_id", "study", sa.text("lower(panel_id)")),
    sa.Index("responses_by_place", "study", "finished_at", "held_until"),
    sa.Index("responses_by_reservation", "study", "reserved_at"),
)

design_counts = sa.Table(  # Derived from `responses`: see the module `design_counts`.
    "design_counts",
    metadata,
    sa.Column("study", sa.Text, sa.ForeignKey("studies.code", ondelete="CASCADE")),
    sa.Column("counts", sa.LargeBinary, nullable=False),
    sa.PrimaryKeyConstraint("study"),
)


def _create_response_foreign_key() -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint(
        ["study", "number"], ["responses.study", "responses.number"], ondelete="CASCADE"
    )


browsers = sa.Table(
    "browsers",
    metadata,
    sa.Column("token_hash", sa.Text, primary_key=True),
    sa.Column("study", sa.Text, nullable=False),
    sa.Column("number", sa.Integer, nullable=False),
    sa.Column("masked_receipt", sa.Text, nullable=False),
    _create_response_foreign_key(),
    sa.Index("browsers_by_response", "study", "number"),
)

answers = sa.Table(
    "answers",
    metadata,
    sa.Column("study", sa.Text, primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("step", sa.Text, primary_key=True),
    sa.Column("shown", sa.Text, nullable=False),
    sa.Column("answer", sa.Text, nullable=False),  # JSON: see `plans.encode_answer`.
    sa.Column("moves", sa.Integer, nullable=False),
    sa.Column("seconds", sa.Double, nullable=False),
    sa.Column("saved_at", sa.Double, nullable=False),
    _create_response_foreign_key(),
)

# These two tables persist after a study is deleted, and are keyed by `history.compute_lineage`.
deleted_studies = sa.Table(
    "deleted_studies",
    metadata,
    sa.Column("lineage", sa.Text, primary_key=True),
    sa.Column("last_number", sa.Integer, nullable=False),
    sa.Column("withdrawals", sa.Integer, nullable=False),
    sa.Column("changes", sa.Integer, nullable=False),
)

response_markers = sa.Table(  # See `history.Marker`.
    "response_markers",
    metadata,
    sa.Column("lineage", sa.Text, primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("receipt_digest", sa.Text, primary_key=True),
    sa.Column("duplicate_of", sa.Text, primary_key=True),
)

# One row per deletion not yet purged from the disk, so that the purge resumes after a crash.
wipes_due = sa.Table("wipes_due", metadata, sa.Column("id", sa.Text, primary_key=True))

# Used only if NANTONAC_DATABASE_URL is set: see `nantonac.auth`.
organiser_keys = sa.Table(
    "organiser_keys",
    metadata,
    sa.Column("key_hash", sa.Text, primary_key=True),
    sa.Column("name_hash", sa.Text, nullable=False),
    sa.Column("by_reset", sa.Boolean, nullable=False),
)

sign_ins = sa.Table(
    "sign_ins",
    metadata,
    sa.Column("token_hash", sa.Text, primary_key=True),
    sa.Column("key_hash", sa.Text, nullable=False),
    sa.Column("began_at", sa.Double, nullable=False),
)

# The tables that a backup contains, in foreign-key dependency order.
STUDY_TABLES = (
    studies,
    definitions,
    responses,
    design_counts,
    browsers,
    answers,
    deleted_studies,
    response_markers,
)
