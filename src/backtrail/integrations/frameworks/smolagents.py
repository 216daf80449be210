"""smolagents. A CodeAgent's tools are called from the code that the model writes, which runs again in a replay."""

from typing import Any

from backtrail.integrations.frameworks.steps import AgentCall, as_step, hook, open_agent, open_tool
from backtrail.runtime.boundary import Call
from backtrail.runtime.patching import patch
from backtrail.runtime.tracing import DECLARED_TOOLS


class _Run(AgentCall):
    def read(self, item: Any) -> None:
        self.answer = getattr(item, "output", item)


def install(smolagents: Any) -> None:
    @hook(smolagents.MultiStepAgent, "run")
    def open_run(agent: Any, task: Any, *_: Any, **__: Any) -> Call | None:
        DECLARED_TOOLS.update(agent.tools, agent.managed_agents)
        return open_agent(agent.name or type(agent).__name__, task, _Run)

    def open_call(tool: Any, /, *args: Any, **kwargs: Any) -> Call | None:
        if isinstance(tool, smolagents.FinalAnswerTool):
            return None
        return open_tool(tool.name, dict(zip(tool.inputs, args, strict=False), **kwargs), tool.forward)

    step = as_step(smolagents.Tool.__call__, open_call)
    types = smolagents.agent_types

    # The agent's own wrappers of text and images go on outside the step, as they cannot be built again from a journal.
    @patch(smolagents.Tool, "__call__")
    def call(_original: Any, tool: Any, /, *args: Any, sanitize_inputs_outputs: bool = False, **kwargs: Any) -> Any:
        if len(args) == 1 and not kwargs and isinstance(args[0], dict) and args[0].keys() <= tool.inputs.keys():
            kwargs, args = args[0], args[1:]
        if not sanitize_inputs_outputs:
            return step(tool, *args, **kwargs)
        args, kwargs = types.handle_agent_input_types(*args, **kwargs)
        return types.handle_agent_output_types(step(tool, *args, **kwargs), tool.output_type)
