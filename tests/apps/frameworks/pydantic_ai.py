from dataclasses import dataclass

from pydantic_ai import Agent, FunctionToolset, ModelRetry, RunContext, Tool
from shop import order, stock


@dataclass
class Basket:
    note: str = ""


toolset = FunctionToolset([Tool(stock, name="count")]).renamed({"stock": "count"})
expert = Agent("openai:gpt-4o", instructions="expert", toolsets=[toolset])
desk = Agent("openai:gpt-4o", instructions="desk", deps_type=Basket)


@desk.tool(name="order")
def noting_order(context: RunContext[Basket], item: str) -> str:
    context.deps.note = f"tried {item}"
    try:
        return order(item)
    except LookupError as error:
        raise ModelRetry(str(error)) from error


@desk.tool_plain(name="expert")
async def ask_expert(task: str) -> str:
    return (await expert.run(task)).output


basket = Basket()
print(desk.run_sync("More nails?", deps=basket).output, basket)
