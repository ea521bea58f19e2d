"""Read a whole reply of each protocol, whether vulnmark asked for it or an agent program did."""

import json
import math
from collections.abc import Mapping

from vulnmark.models.endings import CallFailure, classify, read_ending
from vulnmark.models.messages import Call, Reply, ToolCall, Usage
from vulnmark.models.protocols import wire
from vulnmark.models.protocols.wire import Json, count

_REASONING_FIELDS = ("reasoning_details", "reasoning_content", "reasoning")
_CALL_ITEMS = {
    "custom_tool_call": "input",
    "tool_search_call": "arguments",
    "local_shell_call": "action",
    "shell_call": "action",
    "apply_patch_call": "operation",
}
"""Beside functions, the calls that a program carries out, each with the field that says what to do."""


def read_chat(body: Json, headers: Mapping[str, str], position: int) -> Reply:
    choice = (body.get("choices") or [{}])[0]
    reasons = choice.get("finish_reason"), choice.get("native_finish_reason")
    usage = wire.openai_usage(body.get("usage"), "prompt", "completion")
    call = Call(answered_by=body.get("model") or None, usage=usage, cost_usd=stated_cost(body.get("usage")))
    if error := body.get("error") or choice.get("error"):
        failure = classify(200, {"error": error}, headers, call)
        # OpenRouter may tell what the error was only in the upstream provider's reason.
        if failure.kind == "server_error" and reasons[1]:
            failure.message += f" ({reasons[1]})"
            failure.kind = classify(200, {"error": {"code": reasons[1]}}, {}).kind
        raise failure
    if not choice:
        raise CallFailure("bad_reply", "the reply has no choices", call=call)
    message = choice.get("message") or {}
    calls, text = _tool_calls(message, position), message.get("content") or ""
    if isinstance(text, list):
        text = "".join(part["text"] for part in text if part.get("type") == "text")
    read_ending(call, bool(calls), *reasons)
    if call.stop == "refused" or message.get("refusal"):
        call.stop, call.stop_detail = "refused", None
        return Reply(text=message.get("refusal") or text, call=call)
    return Reply(text=text, tool_calls=calls, call=call, replay=chat_turn(message, calls))


def _tool_calls(message: Json, position: int) -> list[ToolCall]:
    calls: list[ToolCall] = []
    for index, raw in enumerate(message.get("tool_calls") or []):
        is_repeat = any(call.id == raw.get("id") for call in calls)
        call_id, function = None if is_repeat else raw.get("id"), raw["function"]
        fallback_id = f"call_{position}_{index}"
        calls.append(wire.tool_call(call_id, function["name"], function.get("arguments"), fallback_id))
    return calls


def chat_turn(message: Json, calls: list[ToolCall]) -> Json:
    turn: Json = {"role": "assistant", "content": message.get("content") or (None if calls else "(no reply)")}
    turn |= {name: message[name] for name in _REASONING_FIELDS if message.get(name) is not None}
    if calls:
        # Further fields of a call can hold a signature of the reasoning behind it.
        originals = message.get("tool_calls") or [{}] * len(calls)
        turn["tool_calls"] = [
            {name: value for name, value in original.items() if name != "index"}
            | {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": wire.replayable(call.arguments)},
            }
            for call, original in zip(calls, originals, strict=True)
        ]
    return turn


def stated_cost(usage: object) -> float | None:
    """With the user's own upstream key, OpenRouter's `cost` is only its fee."""
    if not isinstance(usage, dict):
        return None
    parts = [usage.get("cost")]
    if usage.get("is_byok"):
        parts.append((usage.get("cost_details") or {}).get("upstream_inference_cost"))
    amounts = [part for part in parts if isinstance(part, int | float) and 0 <= part < math.inf]
    return float(sum(amounts)) if len(amounts) == len(parts) else None


def read_response(body: Json, headers: Mapping[str, str], cap: int | None, position: int) -> Reply:
    usage = wire.openai_usage(body.get("usage"), "input", "output")
    call = Call(answered_by=body.get("model") or None, usage=usage, cost_usd=stated_cost(body.get("usage")))
    if body.get("error"):
        raise classify(200, body, headers, call)
    items = body.get("output") or []
    parts = [part for item in _answering_messages(items) for part in item["content"]]
    text = "".join(part["text"] for part in parts if part["type"] == "output_text")
    refusals = [part["refusal"] for part in parts if part["type"] == "refusal"]
    calls = []
    for index, item in enumerate(items):
        if item["type"] == "function_call":
            made = wire.tool_call(
                item.get("call_id"), item["name"], item["arguments"], f"call_{position}_{index}"
            )
            item.update(call_id=made.id, arguments=wire.replayable(made.arguments))
            calls.append(made)
        elif field := _CALL_ITEMS.get(item["type"]):
            name = item.get("name") or item["type"].removesuffix("_call")
            calls.append(
                wire.tool_call(item.get("call_id"), name, item.get(field), f"call_{position}_{index}")
            )
    reason = (body.get("incomplete_details") or {}).get("reason") or body.get("status")
    # llama-server says `completed` even when it stops at the cap.
    if reason in ("completed", "incomplete") and cap is not None and (call.usage.output_tokens or 0) >= cap:
        reason = "max_output_tokens"
    read_ending(call, bool(calls), reason)
    if refusals:
        call.stop, call.stop_detail = "refused", None
        return Reply(text="".join(refusals), call=call)
    return Reply(text=text, tool_calls=calls, call=call, replay=items)


def _answering_messages(items: list[Json]) -> list[Json]:
    """Commentary on the way to a final answer is not part of it."""
    messages = [item for item in items if item["type"] == "message"]
    return [item for item in messages if item.get("phase") == "final_answer"] or messages


def read_message(body: Json, blocks: list[Json], call: Call) -> Reply:
    text, calls = "".join(block["text"] for block in blocks if block["type"] == "text"), []
    for index, block in enumerate(blocks):
        if block["type"] == "tool_use":
            calls.append(wire.tool_call(block["id"], block["name"], block["input"], f"call_{index}"))
            block["input"] = json.loads(wire.replayable(calls[-1].arguments))
    read_ending(call, bool(calls), body.get("stop_reason"))
    if call.stop != "refused":
        return Reply(text=text, tool_calls=calls, call=call, replay=blocks)
    # A category is given by the classifier that cut in, and not by the model.
    if (details := body.get("stop_details") or {}).get("category"):
        words = ": ".join(filter(None, [details["category"], details.get("explanation")]))
        raise CallFailure("blocked", f"the provider ended the reply with: refusal ({words})")
    return Reply(text=text, call=call)


def add_message_usage(before: Usage, usage: object) -> Usage:
    """Anthropic counts cached tokens apart from the input, and we count them as part of it."""
    fresh = count(usage, "input_tokens")
    read, written = count(usage, "cache_read_input_tokens"), count(usage, "cache_creation_input_tokens")
    return Usage(
        input_tokens=_sum(before.input_tokens, fresh, read, written),
        output_tokens=_sum(before.output_tokens, count(usage, "output_tokens")),
        cached_input_tokens=_sum(before.cached_input_tokens, read),
        cache_write_tokens=_sum(before.cache_write_tokens, written),
        cache_write_1h_tokens=_sum(
            before.cache_write_1h_tokens, count(usage, "cache_creation", "ephemeral_1h_input_tokens") or None
        ),
        reasoning_tokens=_sum(
            before.reasoning_tokens, count(usage, "output_tokens_details", "thinking_tokens")
        ),
    )


def _sum(*counts: int | None) -> int | None:
    known = [number for number in counts if number is not None]
    return sum(known) if known else None
