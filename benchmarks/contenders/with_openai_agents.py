import asyncio
import uuid

from agents import (
    Agent,
    OpenAIChatCompletionsModel,
    Runner,
    SQLiteSession,
    function_tool,
    set_tracing_disabled,
)
from openai import AsyncOpenAI
from workload import MODEL, SCRATCH, TOOLS, URL, each_seat, measure

set_tracing_disabled(True)
model = OpenAIChatCompletionsModel(MODEL, AsyncOpenAI(base_url=URL, api_key="none"))
agent = Agent(name="reader", model=model, tools=[function_tool(tool) for tool in TOOLS])


async def turn(task):
    session = SQLiteSession(uuid.uuid4().hex, SCRATCH / "agents.db")
    async for _ in Runner.run_streamed(agent, task, session=session, max_turns=1000).stream_events():
        pass
    session.close()


asyncio.run(measure(each_seat(turn)))
