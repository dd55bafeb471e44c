from uuid import UUID

from celery import Celery, signals
from sqlalchemy.orm import Session
from sqlalchemy_model import engine, find

import leafprobe

app = Celery(config_source="celeryconfig")


@signals.worker_init.connect
def ensure_readers(**_):
    try:
        leafprobe.on_startup(config="leafprobe.toml")
    except Exception as error:
        # Celery would log an Exception and start the worker anyway.
        raise SystemExit(f"leafprobe: {error}") from error


@app.task
def status(task_id: str) -> str | None:
    with Session(engine) as session:
        task = find(session, UUID(task_id))
        return task.status if task else None
