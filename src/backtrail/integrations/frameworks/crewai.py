"""CrewAI. An agent goes by its role, and a tool by the name that the model is told."""

from functools import wraps
from importlib import import_module
from typing import Any

from backtrail.integrations.frameworks.steps import (
    AgentCall,
    as_step,
    each_class,
    hand_off,
    hook,
    open_agent,
    open_tool,
)
from backtrail.runtime.boundary import Call
from backtrail.runtime.patching import patch
from backtrail.runtime.tracing import DECLARED_TOOLS


class _Task(AgentCall):
    def read(self, item: Any) -> None:
        self.answer = getattr(item, "raw", item)


def install(crewai: Any) -> None:
    base = import_module("crewai.tools.base_tool").BaseTool
    structured = import_module("crewai.tools.structured_tool")
    delegation = import_module("crewai.tools.agent_tools.base_agent_tools").BaseAgentTool
    model_name = structured.sanitize_tool_name

    @hook(crewai.Agent, "execute_task", "aexecute_task")
    def open_task(agent: Any, task: Any, context: Any = None, *_: Any, **__: Any) -> Call | None:
        return open_agent(agent.role.strip(), {"task": task.description, "context": context}, _Task)

    @hook(crewai.Agent, "kickoff", "kickoff_async")
    def open_kickoff(agent: Any, messages: Any, *_: Any, **__: Any) -> Call | None:
        return open_agent(agent.role.strip(), messages, _Task)

    def open_call(tool: Any, /, *args: Any, **kwargs: Any) -> Call | None:
        if isinstance(tool, delegation):
            return None
        given = {**kwargs, "args": list(args)} if args else kwargs
        return open_tool(model_name(tool.name), given, getattr(tool, "func", None) or tool._run)

    each_class(base, "run", "arun")(lambda method: as_step(method, open_call))

    @hook(structured.CrewStructuredTool, "invoke", "ainvoke")
    def open_structured(tool: Any, input: Any, *_: Any, **__: Any) -> Call | None:
        original = getattr(tool, "_original_tool", None)
        function = getattr(original, "func", tool.func)
        return None if isinstance(original, delegation) else open_tool(model_name(tool.name), input, function)

    @each_class(base, "model_post_init")
    def declare(method: Any) -> Any:
        @wraps(method)
        def initialise(tool: Any, /, *args: Any, **kwargs: Any) -> None:
            method(tool, *args, **kwargs)
            DECLARED_TOOLS.add(model_name(tool.name))

        return initialise

    @patch(delegation, "_execute")
    def delegate(original: Any, tool: Any, agent_name: Any, task: Any, context: Any = None) -> Any:
        if agent_name:
            hand_off(str(agent_name).strip(), {"task": task, "context": context})
        return original(tool, agent_name, task, context)
