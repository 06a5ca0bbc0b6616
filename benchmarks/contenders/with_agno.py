"""A fifth argument says when agno stores: `runs`, its default, or `tool-batch` for each round."""

import asyncio
import sys

from agno.agent import Agent
from agno.db.sqlite import SqliteDb
from agno.models.openai import OpenAIChat
from workload import MODEL, SCRATCH, TOOLS, URL, each_seat, measure

database = SqliteDb(db_file=str(SCRATCH / "agno.db"))
model = OpenAIChat(id=MODEL, base_url=URL, api_key="none")


async def turn(task):
    agent = Agent(model=model, tools=TOOLS, db=database, checkpoint=sys.argv[5], telemetry=False)
    async for _ in agent.arun(task, stream=True):
        pass


asyncio.run(measure(each_seat(turn)))
