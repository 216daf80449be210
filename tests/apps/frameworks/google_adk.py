import asyncio
import os

import shop
from google.adk import Agent
from google.adk.models.lite_llm import LiteLlm
from google.adk.runners import InMemoryRunner
from google.adk.tools import AgentTool, ToolContext


def order(item: str, tool_context: ToolContext) -> str:
    """Order an item."""
    tool_context.state["note"] = f"tried {item}"
    return shop.order(item)


def explain(tool, args, tool_context, error):
    return {"error": str(error)}


model = LiteLlm(model="openai/gpt-4o", api_base=os.environ["OPENAI_BASE_URL"])
expert = Agent(name="expert", model=model, instruction="expert", tools=[shop.stock])
closer = Agent(
    name="closer",
    model=model,
    instruction="closer {note}",
    disallow_transfer_to_parent=True,
    disallow_transfer_to_peers=True,
)
tools = [order, AgentTool(expert)]
desk = Agent(
    name="desk", model=model, instruction="desk", tools=tools, sub_agents=[closer], on_tool_error_callback=explain
)
events = asyncio.run(InMemoryRunner(agent=desk).run_debug("More nails?", quiet=True))
print(events[-1].content.parts[0].text)
