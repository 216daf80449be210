"""The three providers' formats, from the server's side."""

import json
import uuid


def new_id(prefix):
    return prefix + uuid.uuid4().hex[:24]


def pieces(text):
    return [text[start : start + 6] for start in range(0, len(text), 6)]


def text_of(content):
    if isinstance(content, list):
        return " ".join(text_of(part.get("text") or part.get("content")) for part in content)
    return content or ""


def conversation(body):
    """A request as (role, text) pairs."""
    items = body.get("messages") or body.get("input")
    items = [{"role": "user", "content": items}] if isinstance(items, str) else items
    pairs = [("system", text_of(body[key])) for key in ("system", "instructions") if body.get(key)]
    for item in items:
        content = item.get("content") or item.get("output")
        if isinstance(content, list) and content[0].get("type") == "tool_result":
            pairs += [("tool", text_of(block["content"])) for block in content]
        else:
            role = "tool" if item.get("type") == "function_call_output" else item.get("role", "assistant")
            pairs.append((role, text_of(content)))
    return pairs


def openai_chat(body, reply):
    """The whole reply, and the same as a stream's events."""
    head = {"id": new_id("chatcmpl-"), "created": 1, "model": body["model"]}
    finish = reply.finish or ("tool_calls" if reply.calls else "stop")
    calls = [
        {"id": new_id("call_"), "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for name, arguments in reply.calls
    ]
    usage = {"prompt_tokens": 1000, "completion_tokens": 10, "total_tokens": 1010}
    usage["prompt_tokens_details"] = {"cached_tokens": reply.cache_read}
    message = {"role": "assistant", "content": reply.text} | ({"tool_calls": calls} if calls else {})
    deltas = [{"role": "assistant", "content": piece} for piece in pieces(reply.text)]
    for index, call in enumerate(calls):
        opening = call | {"index": index, "function": {"name": call["function"]["name"], "arguments": ""}}
        deltas.append({"role": "assistant", "tool_calls": [opening]})
        for piece in pieces(call["function"]["arguments"]):
            deltas.append({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    chunk = head | {"object": "chat.completion.chunk"}
    events = [chunk | {"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    events.append(chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": usage})
    choice = {"index": 0, "message": message, "finish_reason": finish}
    return head | {"object": "chat.completion", "choices": [choice], "usage": usage}, [*events, "[DONE]"]


def openai_responses(body, reply):
    output = [
        {"type": "function_call", "call_id": new_id("call_"), "name": name, "arguments": json.dumps(arguments)}
        for name, arguments in reply.calls
    ]
    if reply.text:
        part = {"type": "output_text", "text": reply.text, "annotations": []}
        output.insert(0, {"type": "message", "id": new_id("msg_"), "role": "assistant", "content": [part]})
    usage = {"input_tokens": 1000, "output_tokens": 10, "input_tokens_details": {"cached_tokens": reply.cache_read}}
    whole = {"id": new_id("resp_"), "object": "response", "model": body["model"], "status": "completed"}
    events = [{"type": "response.created", "response": whole | {"status": "in_progress", "output": []}}]
    events += [{"type": "response.output_text.delta", "output_index": 0, "delta": each} for each in pieces(reply.text)]
    whole = whole | {"output": output, "usage": usage}
    return whole, [*events, {"type": "response.completed", "response": whole}]


def anthropic_messages(body, reply):
    blocks = [{"type": "text", "text": reply.text}] if reply.text else []
    blocks += [
        {"type": "tool_use", "id": new_id("toolu_"), "name": name, "input": given} for name, given in reply.calls
    ]
    usage = {"input_tokens": 1000 - reply.cache_read - reply.cache_write, "output_tokens": 10}
    usage |= {"cache_read_input_tokens": reply.cache_read, "cache_creation_input_tokens": reply.cache_write}
    ending = {"stop_reason": reply.finish or ("tool_use" if reply.calls else "end_turn")}
    head = {"id": new_id("msg_"), "type": "message", "role": "assistant", "model": body["model"], "usage": usage}
    events = [{"type": "message_start", "message": head | {"content": []}}]
    for index, block in enumerate(blocks):
        if block["type"] == "text":
            empty, deltas = {"text": ""}, [{"type": "text_delta", "text": each} for each in pieces(block["text"])]
        else:
            parts = pieces(json.dumps(block["input"]))
            empty, deltas = {"input": {}}, [{"type": "input_json_delta", "partial_json": each} for each in parts]
        events.append({"type": "content_block_start", "index": index, "content_block": block | empty})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events += [{"type": "message_delta", "delta": ending, "usage": {"output_tokens": 10}}, {"type": "message_stop"}]
    return head | ending | {"content": blocks}, events


DIALECTS = {"completions": openai_chat, "responses": openai_responses, "messages": anthropic_messages}
