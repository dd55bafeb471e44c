"""Install the readers. Beside this file: leafprobe render > task_readers.sql"""

from pathlib import Path

from alembic import op
from sqlalchemy import DDL

revision = "task_readers"
down_revision = None


def upgrade():
    sql = Path(__file__).with_name("task_readers.sql").read_text(encoding="utf-8")
    # In a plain string, a :word in a bound would be taken for a parameter. DDL only expands %.
    op.execute(DDL(sql.replace("%", "%%")))


def downgrade():
    for reader in "lookup", "provenance", "detail", "detail_many", "record":
        op.execute(f"DROP FUNCTION app.task_{reader}, app.task_{reader}_recheck")
    op.execute("DROP FUNCTION app.task_recheck_catalog")
