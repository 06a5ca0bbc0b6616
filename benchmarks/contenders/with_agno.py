import asyncio

from agno.agent import Agent
from agno.db.sqlite import SqliteDb
from agno.models.openai import OpenAIChat
from workload import MODEL, SCRATCH, TOOLS, URL, each_seat, measure

database = SqliteDb(db_file=str(SCRATCH / "agno.db"))
model = OpenAIChat(id=MODEL, base_url=URL, api_key="none")


async def turn(task):
    async for _ in Agent(model=model, tools=TOOLS, db=database, telemetry=False).arun(task, stream=True):
        pass


asyncio.run(measure(each_seat(turn)))
