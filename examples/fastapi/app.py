from collections.abc import AsyncIterator
from datetime import datetime
from typing import Annotated

from fastapi import Depends, FastAPI, HTTPException
from models import DATABASE_URL, Event
from pydantic import BaseModel
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine

from leafprobe.contrib.sqlalchemy import attach

engine = create_async_engine(DATABASE_URL)
attach(engine)  # All the rest is plain SQLAlchemy.

app = FastAPI()


class Note(BaseModel):
    note: str


class Shown(Note):
    id: int
    at: datetime


async def open_session() -> AsyncIterator[AsyncSession]:
    async with AsyncSession(engine, expire_on_commit=False) as session:
        yield session


Session = Annotated[AsyncSession, Depends(open_session)]


async def find_event(event_id: int, session: Session) -> Event:
    if event := await session.get(Event, event_id):
        return event
    raise HTTPException(404)


Found = Annotated[Event, Depends(find_event)]


@app.post("/events", status_code=201, response_model=Shown)
async def create(body: Note, session: Session):
    session.add(event := Event(note=body.note))
    await session.commit()
    return event


@app.get("/events/{event_id}", response_model=Shown)
async def read(event: Found):
    return event


@app.put("/events/{event_id}", response_model=Shown)
async def change(event: Found, body: Note, session: Session):
    event.note = body.note
    await session.commit()
    return event


@app.delete("/events/{event_id}", status_code=204)
async def remove(event: Found, session: Session):
    await session.delete(event)
    await session.commit()
