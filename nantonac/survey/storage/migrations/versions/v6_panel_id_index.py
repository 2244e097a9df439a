"""Index panel ids without regard to letter case."""

import sqlalchemy as sa
from alembic import op

revision = "6"
down_revision = "5"


def upgrade() -> None:
    name = "responses_by_lower_panel_id"
    op.create_index(name, "responses", ["study", sa.text("lower(panel_id)")])
    if op.get_bind().dialect.name == "postgresql":  # Statistics would outlast a withdrawal.
        op.execute(f"ALTER INDEX {name} ALTER COLUMN 2 SET STATISTICS 0")
