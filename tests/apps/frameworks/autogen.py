import asyncio

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.conditions import SourceMatchTermination
from autogen_agentchat.teams import Swarm
from autogen_agentchat.tools import AgentTool
from autogen_ext.models.openai import OpenAIChatCompletionClient
from shop import order, stock


async def main():
    client = OpenAIChatCompletionClient(model="gpt-4o-2024-08-06")

    def agent(name, **options):
        return AssistantAgent(name, client, system_message=name, max_tool_iterations=5, **options)

    expert = AgentTool(agent("expert", tools=[stock]), return_value_as_last_message=True)
    agents = [agent("desk", tools=[order, expert], handoffs=["closer"]), agent("closer")]
    result = await Swarm(agents, termination_condition=SourceMatchTermination(["closer"])).run(task="More nails?")
    print([message.to_text() for message in result.messages if message.source == "expert"][-1])


asyncio.run(main())
