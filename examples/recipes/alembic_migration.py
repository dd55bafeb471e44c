"""Install the readers. Make the two files beside this one with:

leafprobe render --portable > task_readers.sql
leafprobe render --remove > task_readers_remove.sql
"""

from pathlib import Path

from alembic import op
from sqlalchemy import DDL

revision = "task_readers"
down_revision = None


def run(name):
    sql = Path(__file__).with_name(name).read_text(encoding="utf-8")
    # In a plain string, a :word would be taken for a parameter. DDL only expands %.
    op.execute(DDL(sql.replace("%", "%%")))


def upgrade():
    run("task_readers.sql")


def downgrade():
    run("task_readers_remove.sql")
