import asyncio
from dataclasses import dataclass

from agents import Agent, RunContextWrapper, Runner, function_tool, set_trace_processors
from shop import order, stock

set_trace_processors([])


@dataclass
class Basket:
    note: str = ""


@function_tool(name_override="order")
def noting_order(context: RunContextWrapper[Basket], item: str) -> str:
    context.context.note = f"tried {item}"
    return order(item)


expert = Agent(name="expert", instructions="expert", model="gpt-4o", tools=[function_tool(stock)])
closer = Agent(name="closer", instructions=lambda context, agent: f"closer {context.context.note}", model="gpt-4o")
tools = [noting_order, expert.as_tool("expert", "Ask.")]
desk = Agent(name="desk", instructions="desk", model="gpt-4o", tools=tools, handoffs=[closer])


async def main():
    result = Runner.run_streamed(desk, "More nails?", context=Basket())
    async for _ in result.stream_events():
        pass
    print(result.final_output)


asyncio.run(main())
