import os

from shop import order, stock
from smolagents import OpenAIServerModel, ToolCallingAgent, tool

model = OpenAIServerModel("gpt-4o", api_base=os.environ["OPENAI_BASE_URL"])
expert = ToolCallingAgent([tool(stock)], model, name="expert", description="Counts.", verbosity_level=-1)
print(
    ToolCallingAgent([tool(order)], model, name="desk", managed_agents=[expert], verbosity_level=-1).run("More nails?")
)
