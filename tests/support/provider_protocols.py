"""The three wire protocols from the provider's side. Nothing here is shared with the code under test."""

import hashlib
import json
import re
from dataclasses import dataclass, field

INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS, REASONING_TOKENS = 100, 40, 20, 5
OPENROUTER_COST = 0.001

_GPT_THAT_REASONS = re.compile(r"o\d|gpt-5(-|$)|gpt-5\.[56]|gpt-6")
_CLAUDE_WITHOUT_SAMPLING = re.compile(r"claude-(opus-4-[78]|\w+-5|fable|mythos)")


@dataclass
class Answer:
    text: str = ""
    tool_calls: list = field(default_factory=list)
    """(name, arguments as a dict or as raw text)"""
    stop: str = "end"
    """end, truncated, refused (by the model), blocked (by a filter), or a finish reason to send"""
    reasoning: str | None = None
    usage: dict = field(default_factory=dict)
    """Counts to replace, under the protocol's own names."""

    def calls(self, turn):
        for index, (name, arguments) in enumerate(self.tool_calls):
            yield (
                f"call_{turn}_{index}",
                name,
                arguments if isinstance(arguments, str) else json.dumps(arguments),
            )


@dataclass
class Seen:
    provider: str
    protocol: str
    model: str
    body: dict
    headers: dict
    prompt: str = ""
    system: str | None = None
    turn: int = 0
    tool_results: list = field(default_factory=list)


class Rejected(Exception):
    def __init__(self, message, status=400, **details):
        self.status = status
        self.error = {"type": "invalid_request_error", "message": message, **details}


def require(condition, message, **details):
    if not condition:
        raise Rejected(message, **details)


def _signature(*parts):
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def _is_ours(call_id):
    """A turn that another provider wrote has no reasoning of ours to send back."""
    return call_id.startswith("call_")


def _as_object(arguments):
    try:
        parsed = json.loads(arguments)
        json.dumps(parsed, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        return None
    return parsed if isinstance(parsed, dict) else None


def _check_openai_temperature(seen, effort):
    reasons = effort != "none" and (effort or _GPT_THAT_REASONS.match(seen.model))
    unsupported = {"code": "unsupported_value", "param": "temperature"}
    require(not (reasons and "temperature" in seen.body), "Unsupported value: 'temperature'.", **unsupported)


class Chat:
    name = "chat"

    def read(self, seen):
        self._check_parameters(seen)
        unanswered = []
        for message in seen.body["messages"]:
            role = message["role"]
            if role == "tool":
                require(message["tool_call_id"] in unanswered, "A tool message answers no call.")
                unanswered.remove(message["tool_call_id"])
                seen.tool_results.append(message["content"])
                continue
            require(not unanswered, "Each tool call must be followed by a tool message.")
            if role == "system":
                seen.system = message["content"]
            elif role == "user":
                seen.prompt = seen.prompt or message["content"]
            else:
                unanswered = self._read_assistant(seen, message)
        require(not unanswered, "Each tool call must be followed by a tool message.")

    def _check_parameters(self, seen):
        body = seen.body
        if seen.provider == "openai":
            effort = body.get("reasoning_effort")
            _check_openai_temperature(seen, effort)
            require("max_tokens" not in body, "Unsupported parameter: 'max_tokens'.", param="max_tokens")
            reasons = effort != "none" and (effort or re.match(r"gpt-(5\.6|6)", seen.model))
            message = "Function tools with reasoning_effort are not supported in /v1/chat/completions."
            require(not (reasons and body.get("tools")), message, param="reasoning_effort")
        if seen.provider == "poolside":
            require("max_completion_tokens" not in body, "Extra inputs are not permitted.")
            require(seen.model.startswith("poolside/"), "No such model.", status=404)
        if seen.provider == "openrouter":
            dashed = re.match(r"anthropic/claude-\w+-\d-\d", seen.model)
            require(not dashed, f"{seen.model} is not a valid model ID")

    def _read_assistant(self, seen, message):
        calls = message.get("tool_calls", [])
        require(calls or message["content"] is not None, "An assistant message needs content or tool calls.")
        for call in calls:
            require(_as_object(call["function"]["arguments"]) is not None, "Bad arguments.", status=500)
        if calls:
            require(seen.body.get("tools"), "Send the tools on every turn.")
        if any(_is_ours(call["id"]) for call in calls):
            for name, value in self._reasoning(seen).items():
                require(message.get(name) == value, f"{name} must be sent back unchanged.")
        seen.turn += 1
        return [call["id"] for call in calls]

    def _reasoning(self, seen):
        thought = f"Thought {seen.turn}."
        if seen.provider == "openrouter":
            detail = {"type": "reasoning.text", "text": thought, "signature": _signature(thought)}
            return {"reasoning_details": [detail, {"type": "reasoning.encrypted", "data": "opaque"}]}
        return {"reasoning_content": thought} if seen.provider == "poolside" else {}

    def write(self, seen, answer):
        calls = [
            {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
            for call_id, name, arguments in answer.calls(seen.turn)
        ]
        message = {"role": "assistant", "content": answer.text or None, **self._reasoning(seen)}
        if calls:
            message["tool_calls"] = calls
        ended = "tool_calls" if calls else "stop"
        reasons = {"end": ended, "refused": "stop", "truncated": "length", "blocked": "content_filter"}
        finish = reasons.get(answer.stop, answer.stop)
        if answer.stop == "refused":
            message |= {"content": None, "refusal": answer.text or "No."}
        if answer.reasoning:
            message["reasoning"] = answer.reasoning
        usage = {
            "prompt_tokens": INPUT_TOKENS,
            "completion_tokens": OUTPUT_TOKENS,
            "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
            "completion_tokens_details": {"reasoning_tokens": REASONING_TOKENS},
        }
        if seen.provider == "openrouter":
            usage["cost"] = OPENROUTER_COST
        return {
            "model": seen.model,
            "choices": [{"message": message, "finish_reason": finish}],
            "usage": usage | answer.usage,
        }


class Responses:
    name = "responses"

    def read(self, seen):
        body = seen.body
        _check_openai_temperature(seen, body.get("reasoning", {}).get("effort"))
        require(not {"max_tokens", "max_completion_tokens", "messages"} & set(body), "Unknown parameter.")
        require(body.get("max_output_tokens", 16) >= 16, "max_output_tokens is below the minimum of 16.")
        seen.system = body.get("instructions")
        unanswered, before = [], "user"
        for item in body["input"]:
            kind = item.get("role") or item["type"]
            if kind == "developer":
                continue
            from_model = kind in ("reasoning", "assistant", "function_call")
            require(from_model or before != "reasoning", "A reasoning item lacks its following item.")
            if from_model and before in ("user", "function_call_output"):
                require(kind == "reasoning" or "id" not in item, "An item lacks its reasoning item.")
                seen.turn += 1
            self._read_item(seen, kind, item, unanswered)
            before = kind
        require(not unanswered, "No tool output found for a function call.")

    def _read_item(self, seen, kind, item, unanswered):
        if kind == "user":
            seen.prompt = seen.prompt or item["content"]
        elif kind == "reasoning":
            require(item.get("encrypted_content") == _signature(item["id"]), "Unverifiable reasoning item.")
        elif kind == "assistant":
            require("id" not in item or item.get("phase"), "A message lost its phase.")
        elif kind == "function_call":
            require(_as_object(item["arguments"]) is not None, "Bad arguments.", status=500)
            unanswered.append(item["call_id"])
        else:
            require(item["call_id"] in unanswered, "No tool call found for a function call output.")
            unanswered.remove(item["call_id"])
            seen.tool_results.append(item["output"])

    def write(self, seen, answer):
        item_id = f"rs_{seen.turn}"
        output = [
            {"type": "reasoning", "id": item_id, "summary": [], "encrypted_content": _signature(item_id)}
        ]
        if answer.reasoning:
            output[0]["content"] = [{"type": "reasoning_text", "text": answer.reasoning}]
        if answer.text or answer.stop == "refused":
            phase = "commentary" if answer.tool_calls else "final_answer"
            content = [{"type": "output_text", "text": answer.text, "annotations": []}]
            if answer.stop == "refused":
                content = [{"type": "refusal", "refusal": answer.text or "No."}]
            message = {
                "type": "message",
                "id": f"msg_{seen.turn}",
                "role": "assistant",
                "status": "completed",
            }
            output.append(message | {"phase": phase, "content": content})
        output += [
            {
                "type": "function_call",
                "id": f"fc_{call_id}",
                "call_id": call_id,
                "name": name,
                "arguments": text,
            }
            for call_id, name, text in answer.calls(seen.turn)
        ]
        reasons = {
            "end": None,
            "refused": None,
            "truncated": "max_output_tokens",
            "blocked": "content_filter",
        }
        reason = reasons.get(answer.stop, answer.stop)
        return {
            "model": seen.model,
            "status": "incomplete" if reason else answer.stop and "completed",
            "incomplete_details": reason and {"reason": reason},
            "error": None,
            "output": output,
            "usage": {
                "input_tokens": INPUT_TOKENS,
                "input_tokens_details": {"cached_tokens": CACHED_TOKENS, "cache_write_tokens": 0},
                "output_tokens": OUTPUT_TOKENS,
                "output_tokens_details": {"reasoning_tokens": REASONING_TOKENS},
                **answer.usage,
            },
        }


class Messages:
    name = "messages"

    def read(self, seen):
        self._check_parameters(seen)
        seen.system = seen.body.get("system")
        unanswered = []
        for position, message in enumerate(seen.body["messages"]):
            content = message["content"]
            blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
            require(blocks, "All messages must have non-empty content.")
            texts = [block["text"] for block in blocks if block["type"] == "text"]
            require(all(text.strip() for text in texts), "Text content blocks must be non-empty.")
            results = [block for block in blocks if block["type"] == "tool_result"]
            answered = [result["tool_use_id"] for result in results]
            require(
                sorted(answered) == sorted(unanswered), "Each tool_use needs a tool_result right after it."
            )
            seen.tool_results += [result.get("content", "") for result in results]
            unanswered = [block["id"] for block in blocks if block["type"] == "tool_use"]
            if message["role"] == "user":
                seen.prompt = seen.prompt or "".join(texts)
            else:
                require(blocks[-1]["type"] != "thinking", "The final block cannot be thinking.")
                if any(map(_is_ours, unanswered)) or blocks[0]["type"] == "thinking":
                    require(
                        blocks[0] == self._thinking(seen, position), "Invalid signature in thinking block."
                    )
                seen.turn += 1
        require(not unanswered, "Each tool_use needs a tool_result right after it.")

    def _check_parameters(self, seen):
        body, version = seen.body, seen.headers.get("anthropic-version")
        require(version in ("2023-06-01", "2026-10-21"), "anthropic-version is not valid.")
        require("." not in seen.model, f"model: {seen.model}", status=404, type="not_found_error")
        require("max_tokens" in body, "max_tokens: Field required")
        require(body["max_tokens"] <= 21_333 or body.get("stream"), "Streaming is required.")
        is_new = _CLAUDE_WITHOUT_SAMPLING.match(seen.model)
        thinking = body.get("thinking", {"type": "disabled"})
        if "temperature" in body:
            require(version == "2023-06-01" and not is_new, "`temperature` is deprecated for this model.")
            require(
                thinking["type"] == "disabled" or body["temperature"] == 1, "`temperature` may only be 1."
            )
        if thinking["type"] == "enabled":
            require(not is_new, "budget_tokens is not supported for this model.")
            require(1024 <= thinking["budget_tokens"] < body["max_tokens"], "budget_tokens is not valid.")
        turns_off = "thinking" in body and thinking["type"] == "disabled"
        require(not (turns_off and "opus-5-5" in seen.model), "thinking.type.disabled is not supported.")
        require(thinking["type"] != "adaptive" or "-4-5" not in seen.model, "Adaptive is not supported.")

    def _thinking(self, seen, position):
        """Signed together with all that came before it, so that only an append-only history passes."""
        body, thought = seen.body, f"Thought {seen.turn}."
        signed = _signature(thought, body.get("system"), body.get("tools"), body["messages"][:position])
        # A program moves its cache marks, and rewrites its notes to the model.
        signature = "signed" if "anthropic-beta" in seen.headers else signed
        return {"type": "thinking", "thinking": thought, "signature": signature}

    def write(self, seen, answer):
        content = [self._thinking(seen, len(seen.body["messages"]))]
        if answer.reasoning:
            content.append({"type": "thinking", "thinking": answer.reasoning, "signature": "signed"})
        if answer.text:
            content.append({"type": "text", "text": answer.text})
        content += [
            {"type": "tool_use", "id": call_id, "name": name, "input": _as_object(arguments) or {}}
            for call_id, name, arguments in answer.calls(seen.turn)
        ]
        ended = "tool_use" if answer.tool_calls else "end_turn"
        reasons = {"end": ended, "truncated": "max_tokens", "refused": "refusal", "blocked": "refusal"}
        return {
            "id": f"msg_{seen.turn}",
            "type": "message",
            "role": "assistant",
            "model": seen.model,
            "content": content,
            "stop_reason": reasons.get(answer.stop, answer.stop),
            "stop_details": {"type": "refusal", "category": "cyber"} if answer.stop == "blocked" else None,
            "usage": {
                "input_tokens": INPUT_TOKENS - CACHED_TOKENS,
                "cache_read_input_tokens": CACHED_TOKENS,
                "cache_creation_input_tokens": 0,
                "output_tokens": OUTPUT_TOKENS,
                "output_tokens_details": {"thinking_tokens": REASONING_TOKENS},
                **answer.usage,
            },
        }


PROTOCOLS = {"chat/completions": Chat(), "responses": Responses(), "messages": Messages()}
