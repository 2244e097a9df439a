"""Add the display counts and reservations of balanced and adaptive designs, and rooms' slides."""

import sqlalchemy as sa
from alembic import op

revision = "5"
down_revision = "4"


def upgrade() -> None:
    op.add_column("studies", sa.Column("slide", sa.Text))
    op.add_column("responses", sa.Column("reserved_at", sa.Double))
    op.create_index("responses_by_reservation", "responses", ["study", "reserved_at"])
    op.create_table(
        "design_counts",
        sa.Column("study", sa.Text, sa.ForeignKey("studies.code", ondelete="CASCADE")),
        sa.Column("counts", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("study"),
    )
    if op.get_bind().dialect.name == "postgresql":
        op.execute("ALTER TABLE design_counts ALTER counts SET STATISTICS 0")
