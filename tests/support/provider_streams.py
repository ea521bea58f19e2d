"""A whole reply of each protocol as server-sent events."""

import json


def events_of(seen, reply):
    if seen.protocol == "messages":
        return message_events(reply)
    return (_chat if seen.protocol == "chat" else _responses)(seen, reply)


def _named(event):
    return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"


def _chat(seen, reply):
    [choice] = reply["choices"]
    message = choice["message"]
    text, rest = message["content"] or "", {name: message[name] for name in message.keys() - {"tool_calls"}}
    deltas = [rest | {"content": text[:3]}, {"content": text[3:]}]
    for index, call in enumerate(message.get("tool_calls", [])):
        arguments = call["function"]["arguments"]
        first = call | {"index": index, "function": call["function"] | {"arguments": arguments[:3]}}
        deltas += [
            {"tool_calls": [first]},
            {"tool_calls": [{"index": index, "function": {"arguments": arguments[3:]}}]},
        ]
    chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]})
    if seen.body.get("stream_options", {}).get("include_usage"):
        chunks.append({"choices": [], "usage": reply["usage"]})
    return [f"data: {json.dumps(chunk | {'model': reply['model']})}\n\n" for chunk in chunks] + [
        "data: [DONE]\n\n"
    ]


def _responses(seen, reply):
    usage = reply["usage"]
    reply = reply | {"id": f"resp_{seen.turn}"}
    reply["usage"] = usage | {"total_tokens": usage["input_tokens"] + usage["output_tokens"]}
    events = [
        {
            "type": "response.created",
            "response": reply | {"status": "in_progress", "output": [], "usage": None},
        }
    ]
    for index, item in enumerate(reply["output"]):
        events.append({"type": "response.output_item.added", "output_index": index, "item": item})
        for part in item["content"] if item["type"] == "message" else ():
            events.append(
                {"type": "response.output_text.delta", "output_index": index, "delta": part.get("text", "")}
            )
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    return list(map(_named, [*events, {"type": f"response.{reply['status']}", "response": reply}]))


def message_events(message):
    opening = message | {"content": [], "stop_reason": None, "stop_details": None}
    events = [{"type": "message_start", "message": opening}, {"type": "ping"}]
    for index, block in enumerate(message["content"]):
        start, deltas = _block_deltas(block)
        events.append({"type": "content_block_start", "index": index, "content_block": block | start})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    ending = {name: message[name] for name in ("stop_reason", "stop_details")}
    events += [
        {"type": "message_delta", "delta": ending, "usage": message["usage"]},
        {"type": "message_stop"},
    ]
    return list(map(_named, events))


def _block_deltas(block):
    if block["type"] == "text":
        halves = block["text"][:3], block["text"][3:]
        return {"text": ""}, [{"type": "text_delta", "text": half} for half in halves]
    if block["type"] == "tool_use":
        text = json.dumps(block["input"])
        return {"input": {}}, [
            {"type": "input_json_delta", "partial_json": half} for half in (text[:3], text[3:])
        ]
    return {"thinking": "", "signature": ""}, [
        {"type": "thinking_delta", "thinking": block["thinking"]},
        {"type": "signature_delta", "signature": block["signature"]},
    ]
