import asyncio
import uuid

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from workload import MODEL, SCRATCH, TOOLS, URL, each_seat, measure


async def main():
    async with AsyncSqliteSaver.from_conn_string(str(SCRATCH / "graph.db")) as saver:
        agent = create_agent(ChatOpenAI(model=MODEL, base_url=URL, api_key="none"), TOOLS, checkpointer=saver)

        async def turn(task):
            config = {"configurable": {"thread_id": uuid.uuid4().hex}, "recursion_limit": 1000}
            async for _ in agent.astream({"messages": [("user", task)]}, config, stream_mode="messages"):
                pass

        await measure(each_seat(turn))


asyncio.run(main())
