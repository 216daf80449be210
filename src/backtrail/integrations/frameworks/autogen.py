"""AutoGen's AgentChat agents, and the tools of AutoGen Core."""

from typing import Any

from backtrail.integrations.frameworks.steps import AgentCall, as_step, each_class, hand_off, open_agent, open_tool
from backtrail.runtime.boundary import Call
from backtrail.runtime.patching import patch
from backtrail.runtime.tracing import DECLARED_TOOLS


class _Turn(AgentCall):
    def read(self, item: Any) -> None:
        if message := getattr(item, "chat_message", None):
            self.answer = message.to_text()
            if type(message).__name__ == "HandoffMessage":
                hand_off(message.target, self.answer)
            self.finish(None)  # a caller that has the response seldom reads on to the end


def follow_agents(module: Any) -> None:
    def open_call(agent: Any, messages: Any, *_: Any, **__: Any) -> Call | None:
        return open_agent(agent.name, [{"source": each.source, "content": each.to_text()} for each in messages], _Turn)

    each_class(module.BaseChatAgent, "on_messages", "on_messages_stream")(lambda method: as_step(method, open_call))


def follow_tools(module: Any) -> None:
    @patch(module.BaseTool, "__init__")
    def declare(original: Any, tool: Any, *args: Any, **kwargs: Any) -> None:
        original(tool, *args, **kwargs)
        DECLARED_TOOLS.add(tool.name)

    def open_call(tool: Any, args: Any, *_: Any, **__: Any) -> Call | None:
        function = getattr(tool, "_func", None)
        # Handoffs, and agents and teams that are used as tools, are AgentChat's own.
        makers = (getattr(function, "__module__", None) or "", *(cls.__module__ for cls in type(tool).__mro__))
        is_control = any(maker.startswith("autogen_agentchat.") for maker in makers)
        return None if is_control else open_tool(tool.name, dict(args), function)

    each_class(module.BaseTool, "run_json", "run_json_stream")(lambda method: as_step(method, open_call))
