import os

from crewai import LLM, Agent, Crew, Task
from crewai.tools import tool
from shop import order, stock

llm = LLM(model="gpt-4o", base_url=os.environ["OPENAI_BASE_URL"])
expert = Agent(role="expert", goal="Count.", backstory="Exact.", tools=[tool(stock)], llm=llm)
desk = Agent(role="desk", goal="Help.", backstory="Kind.", tools=[tool(order)], llm=llm, allow_delegation=True)
print(
    Crew(
        agents=[desk, expert], tasks=[Task(description="More nails?", expected_output="A line.", agent=desk)]
    ).kickoff()
)
