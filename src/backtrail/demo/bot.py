"""A support bot whose agents all succeed, and whose customer still gets an empty reply."""

import asyncio
import json
import os

import httpx2

import backtrail
from backtrail.demo.provider import ScriptedProvider

QUESTION = "I was charged twice for order 7731. Please put this right!"
ARTICLES = {
    "billing": ["A duplicate charge is refunded in full within 3 days."],
    "delivery": ["A parcel that is over 5 days late is sent again."],
}


class SupportBot:
    def __init__(self, client: httpx2.AsyncClient, patience: float) -> None:
        self._client = client
        self._patience = patience  # seconds that the orchestrator waits for the classifier

    @backtrail.agent("orchestrator")
    async def answer(self, question: str) -> str:
        classifying = asyncio.create_task(self.classify(question))
        done, _ = await asyncio.wait([classifying], timeout=self._patience)
        intent = classifying.result() if done else "unknown"  # the bug: a timeout passes for an answer
        articles = await self.retrieve(intent)
        mood = await self.gauge(question, articles)
        reply = await self.act(question, articles, mood)
        await classifying
        return reply

    @backtrail.agent("classifier")
    async def classify(self, question: str) -> str:
        return await self._ask("Name the customer's intent: billing, delivery or other.", question)

    @backtrail.agent("retrieval")
    async def retrieve(self, intent: str) -> list[str]:
        return search_articles(intent)

    @backtrail.agent("sentiment")
    async def gauge(self, question: str, articles: list[str]) -> str:
        case = json.dumps({"question": question, "articles": articles})
        return await self._ask("Rate the mood of this case: upset, neutral or pleased.", case)

    @backtrail.agent("action")
    async def act(self, question: str, articles: list[str], mood: str) -> str:
        case = json.dumps({"question": question, "articles": articles, "mood": mood})
        return await self._ask("Reply to the customer. Say only what the articles support.", case)

    async def _ask(self, instructions: str, text: str) -> str:
        messages = [{"role": "system", "content": instructions}, {"role": "user", "content": text}]
        response = await self._client.post("/v1/chat/completions", json={"model": "gpt-4o-mini", "messages": messages})
        return str(response.raise_for_status().json()["choices"][0]["message"]["content"])


@backtrail.tool(access="read")
def search_articles(intent: str) -> list[str]:
    return ARTICLES.get(intent, [])


async def main(healthy: bool) -> None:
    provider = ScriptedProvider(classifier_is_slow=not healthy)
    async with httpx2.AsyncClient(base_url="http://127.0.0.1", transport=provider, trust_env=False) as client:
        reply = await SupportBot(client, patience=3 if healthy else 0.3).answer(QUESTION)
    print(f"Customer: {QUESTION}\nBot: {reply!r}")
    backtrail.outcome(bool(reply), None if reply else "the customer got an empty reply")


if __name__ == "__main__":
    asyncio.run(main(healthy=os.environ.get("DEMO_MODEL") == "quick"))
