"""A hand-written loop on threads, with methods for tools. FAULT picks what goes wrong."""

import json
import os
import random
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import httpx2

FAULT = os.environ.get("FAULT")
client = httpx2.Client(base_url=os.environ["OPENAI_BASE_URL"], verify=False)


class Travel:
    def find_venue(self, event):
        return {"city": "Porto" if FAULT == "venue" else "Lisbon", "checked_at": datetime.now().isoformat()}

    def find_flight(self, city):
        time.sleep(random.uniform(0, 0.02))
        return {"fare": {"Lisbon": 310, "Porto": 275}[city], "request_id": str(uuid.uuid4()), "at": time.time()}

    def find_hotel(self, city):
        if FAULT == "hotel_down":
            raise ConnectionError("the hotel service is down")
        return {"nightly": 1200 if FAULT == "hotel" else 120, "quote_id": uuid.uuid4().hex[:12]}

    def book(self, city, total):
        return {"booked": True, "reference": f"BK-{random.randint(10_000, 99_999)}"}


def run_agent(system, task, *tools):
    messages = [{"role": "system", "content": f"{system} It is {datetime.now()}."}, {"role": "user", "content": task}]
    offered = [{"type": "function", "function": {"name": name}} for name in tools]
    while True:
        response = client.post("/chat/completions", json={"model": "gpt-4o", "messages": messages, "tools": offered})
        messages.append(message := response.json()["choices"][0]["message"])
        if not message.get("tool_calls"):
            return message["content"]
        for call in message["tool_calls"]:
            try:
                result = getattr(Travel(), call["function"]["name"])(**json.loads(call["function"]["arguments"]))
            except ConnectionError:
                result = {"nightly": 0}
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)})


if __name__ == "__main__":
    where = run_agent("You are the scout.", "Where is the conference?", "find_venue")
    with ThreadPoolExecutor() as pool:
        flight = pool.submit(run_agent, "You price flights.", where, "find_flight")
        hotel = pool.submit(run_agent, "You price hotels.", where, "find_hotel")
    nights = 14 if FAULT == "code" else 4
    total = run_agent("You add up.", f"{where}\n{flight.result()}\n{hotel.result()}\nNights: {nights}")
    print(run_agent("You book.", f"{where}\n{total}", "book"))
