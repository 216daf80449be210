"""Three services in a chain: `front` on Starlette, `middle` on Flask, and `back` on Starlette again."""

import json
import os
import time
import uuid

import aiohttp
import flask
import httpx2
import requests
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

import backtrail


@backtrail.tool
def pay(service):
    with open("tools.log", "a") as log:
        print(service, file=log)
    return "paid"


def ask(question):
    body = {"model": "gpt-4o", "messages": [{"role": "user", "content": f"{question} {uuid.uuid4()} {time.time()}"}]}
    reply = httpx2.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=body, verify=False)
    return reply.json()["choices"][0]["message"]["content"]


async def front_page(request):
    async with aiohttp.ClientSession() as session:
        answer = await (await session.post(os.environ["MIDDLE_URL"], json=await request.json())).json()
    return JSONResponse([ask("Front"), pay("front"), answer])


async def back_page(request):
    order = await request.json()
    return JSONResponse([ask(f"Back {order['item']}"), pay("back"), request.headers["traceparent"][3:35]])


front = Starlette(routes=[Route("/", front_page, methods=["POST"])])
front.add_middleware(backtrail.ASGIMiddleware, name="front", skip=["/health"])
back = backtrail.ASGIMiddleware(Starlette(routes=[Route("/", back_page, methods=["POST"])]), "back")
middle = flask.Flask("middle")
middle.wsgi_app = backtrail.WSGIMiddleware(middle.wsgi_app, "middle")


@middle.post("/")
def middle_page():
    answer = requests.post(os.environ["BACK_URL"], json=flask.request.json).json()
    return flask.Response(
        (part for part in ("[", json.dumps(ask("Middle")), ",", json.dumps(answer), "]")), mimetype="application/json"
    )
