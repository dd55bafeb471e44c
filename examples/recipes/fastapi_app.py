from contextlib import asynccontextmanager
from uuid import UUID

from fastapi import FastAPI, HTTPException
from sqlalchemy.orm import Session
from sqlalchemy_model import engine, find

import leafprobe


@asynccontextmanager
async def lifespan(app: FastAPI):
    await leafprobe.on_startup_async(config="leafprobe.toml")
    yield


app = FastAPI(lifespan=lifespan)


@app.get("/tasks/{task_id}")
def read_task(task_id: UUID):
    with Session(engine) as session:
        if task := find(session, task_id):
            return {"status": task.status}
    raise HTTPException(404)
