"""A scripted stand-in for a model provider, so that the example needs no key."""

import re

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route


async def complete(request: Request) -> JSONResponse:
    instructions, text = (message["content"] for message in (await request.json())["messages"])
    figures = [float(figure) for figure in re.findall(r"\d+(?:\.\d+)?", text)]
    if "stock" in instructions:
        reply = f"There are {figures[-1]:g} in stock."
    elif "price" in instructions:
        reply = f"That comes to {figures[0] * figures[1]:.2f} EUR."
    else:
        reply = f"Thank you for asking. {text}"
    return JSONResponse({"choices": [{"message": {"role": "assistant", "content": reply}, "finish_reason": "stop"}]})


app = Starlette(routes=[Route("/v1/chat/completions", complete, methods=["POST"])])
