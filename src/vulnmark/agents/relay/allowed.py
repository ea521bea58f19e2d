"""All that a program may send. Nothing here makes a provider search, fetch, run code or use another model.

A model could read the published fix in any of those ways, and its shell can call the relay too.
"""

import re
from collections.abc import Mapping

from vulnmark.agents.relay.rules import Rule, by_type, data, each, fields, matching, scalar, schema, text_or
from vulnmark.models.protocols.wire import Json
from vulnmark.models.routing import WireProtocol

LEFT_OUT_TEXT = "[Left out: only text and inline files reach the model.]"


class Refused(Exception):
    """A request that would mean something else without the part that cannot pass."""


_INLINE = matching(r"data:(image/(png|jpeg|gif|webp)|application/pdf|text/plain);base64,[\w+/=\s]*\Z")
_BASE64 = matching(r"[\w+/=\s]*\Z")
_NAME = matching(r"[\w.-]+\Z")
_CACHE = fields("type ttl scope")
_JSON_FORMAT = fields("type name description strict", schema=schema)
_THINKING = fields("type budget_tokens display")


def _content(parts: Mapping[str, Rule], text_type: str = "text") -> Rule:
    return text_or(each(by_type(parts), lambda: {"type": text_type, "text": LEFT_OUT_TEXT}))


def _chat() -> Rule:
    function = fields("description strict", needs="name", name=_NAME, parameters=schema)
    grammar = fields("type", grammar=fields("definition syntax"))
    custom = fields("description", needs="name", name=_NAME, format=grammar)
    call = fields(
        "id type index",
        function=fields("name", arguments=data),
        custom=fields("name input"),
        extra_content=fields(google=fields("thought_signature")),
    )
    parts = {
        "text": fields("type text", cache_control=_CACHE),
        "refusal": fields("type refusal"),
        "thinking": fields("type thinking signature"),
        "image_url": fields("type", needs="image_url", image_url=fields("detail", needs="url", url=_INLINE)),
        "file": fields("type", needs="file", file=fields("filename", needs="file_data", file_data=_INLINE)),
    }
    message = fields(
        "role name tool_call_id refusal reasoning reasoning_content",
        needs="role",
        content=_content(parts),
        tool_calls=each(call),
        function_call=fields("name arguments"),
        reasoning_details=each(fields("type id index format text summary signature data")),
        thinking_blocks=each(fields("type thinking signature data")),
        cache_control=_CACHE,
    )
    tools = {
        "function": fields("type", needs="function", function=function, cache_control=_CACHE),
        "custom": fields("type", needs="custom", custom=custom),
    }
    choices = {
        "function": fields("type", function=fields("name")),
        "custom": fields("type", custom=fields("name")),
    }
    return fields(
        "model stream temperature top_p top_k min_p seed n max_tokens max_completion_tokens logprobs "
        "top_logprobs frequency_penalty presence_penalty repetition_penalty parallel_tool_calls "
        "reasoning_effort verbosity prompt_cache_key",
        messages=each(message),
        tools=each(by_type(tools, "function")),
        tool_choice=text_or(by_type(choices)),
        stop=text_or(each(scalar)),
        stream_options=fields("include_usage"),
        response_format=fields("type", json_schema=_JSON_FORMAT),
        reasoning=fields("effort max_tokens exclude enabled"),
        thinking=_THINKING,
        chat_template_kwargs=fields("enable_thinking reasoning_effort"),
        cache_control=_CACHE,
    )


def _responses() -> Rule:
    client = matching(r"client\Z")
    parts = {
        "input_text": fields("type text"),
        "output_text": fields("type text", annotations=each(by_type({})), logprobs=each(by_type({}))),
        "refusal": fields("type refusal"),
        "encrypted_content": fields("type encrypted_content"),
        "input_image": fields("type detail", needs="image_url", image_url=_INLINE),
        "input_file": fields("type filename", needs="file_data", file_data=_INLINE),
    }
    content, thoughts = _content(parts, "input_text"), each(fields("type text"))
    own = "type description strict defer_loading"
    functions = {
        "function": fields(own, needs="name", name=_NAME, parameters=schema, output_schema=schema),
        "custom": fields(own, needs="name", name=_NAME, format=fields("type syntax definition")),
    }
    local = by_type({"local": fields("type")})
    other_tools = {
        "namespace": fields("type name description", needs="tools", tools=each(by_type(functions))),
        "tool_search": fields("type description", needs="execution", execution=client, parameters=schema),
        "shell": fields("type", needs="environment", environment=local),
        "local_shell": fields("type"),
        "apply_patch": fields("type"),
    }
    tools, item = each(by_type(functions | other_tools)), "type id status"
    call = f"{item} call_id name namespace"
    items = {
        "message": fields(f"{item} role phase", needs="role", content=content),
        "agent_message": fields(f"{item} author recipient", content=content),
        "reasoning": fields(f"{item} encrypted_content signature format", summary=thoughts, content=thoughts),
        "compaction": fields(f"{item} encrypted_content"),
        "compaction_trigger": fields(item),
        "additional_tools": fields(f"{item} role", tools=tools),
        "function_call": fields(f"{call} arguments"),
        "function_call_output": fields(call, output=content),
        "custom_tool_call": fields(f"{call} input"),
        "custom_tool_call_output": fields(call, output=content),
        "tool_search_call": fields(call, needs="execution", execution=client, arguments=data),
        "tool_search_output": fields(call, needs="execution", execution=client, tools=tools),
        "local_shell_call": fields(
            call, action=fields("type timeout_ms user working_directory", command=each(scalar), env=data)
        ),
        "local_shell_call_output": fields(f"{call} output"),
        "shell_call": fields(
            call, action=fields("timeout_ms max_output_length", commands=each(scalar)), environment=local
        ),
        "shell_call_output": fields(
            f"{call} max_output_length",
            output=each(fields("stdout stderr", outcome=fields("type exit_code"))),
        ),
        "apply_patch_call": fields(call, operation=fields("type path diff")),
        "apply_patch_call_output": fields(f"{call} output"),
    }
    return fields(
        "model stream instructions temperature top_p max_output_tokens parallel_tool_calls truncation "
        "prompt_cache_key",
        input=text_or(each(by_type(items, "message"))),
        tools=tools,
        tool_choice=text_or(by_type(dict.fromkeys(functions, fields("type name")))),
        include=each(matching(r"reasoning\.encrypted_content\Z")),
        reasoning=fields("effort summary context"),
        text=fields("verbosity", format=_JSON_FORMAT),
    )


def _messages() -> Rule:
    source = by_type(
        {
            "base64": fields("type media_type", needs="data", data=_BASE64),
            "text": fields("type media_type data"),
        }
    )
    parts = {
        "text": fields("type text", cache_control=_CACHE),
        "image": fields("type", needs="source", source=source, cache_control=_CACHE),
        "document": fields("type title context", needs="source", source=source, cache_control=_CACHE),
        "tool_reference": fields("type tool_name", cache_control=_CACHE),
    }
    custom = fields(
        "type description strict defer_loading eager_input_streaming",
        needs="name",
        name=_NAME,
        input_schema=schema,
        input_examples=data,
        cache_control=_CACHE,
    )
    # Anthropic defines these, but the client carries them out.
    defined = fields("type name max_characters", cache_control=_CACHE)
    tool = by_type(
        {"custom": custom}, "custom", dated=dict.fromkeys(("bash", "text_editor", "memory"), defined)
    )
    named = {
        "tool_reference": fields("type name"),
        "tool_definition": fields("type", needs="definition", definition=tool),
    }
    change = fields("type", needs="tool", tool=by_type(named), cache_control=_CACHE)
    blocks = parts | {
        "thinking": fields("type thinking signature"),
        "redacted_thinking": fields("type data"),
        "tool_use": fields("type id name", input=data, cache_control=_CACHE),
        "tool_result": fields("type tool_use_id is_error", content=_content(parts), cache_control=_CACHE),
        "tool_addition": change,
        "tool_removal": change,
    }
    amount = text_or(fields("type value"))
    clearing = fields(
        "type",
        keep=amount,
        trigger=amount,
        clear_at_least=amount,
        exclude_tools=each(scalar),
        clear_tool_inputs=data,
    )
    edit = by_type({}, dated=dict.fromkeys(("clear_thinking", "clear_tool_uses"), clearing))
    return fields(
        "model stream max_tokens temperature top_p top_k",
        system=_content({"text": parts["text"]}),
        messages=each(fields("role", needs="role", content=_content(blocks), output_config=fields("effort"))),
        tools=each(tool),
        tool_choice=fields("type name disable_parallel_tool_use"),
        stop_sequences=each(scalar),
        thinking=_THINKING,
        output_config=fields("effort", format=_JSON_FORMAT),
        context_management=fields(edits=each(edit)),
        cache_control=_CACHE,
    )


_BODIES: dict[WireProtocol, Rule] = {"chat": _chat(), "responses": _responses(), "messages": _messages()}
_STORED_STATE = ("previous_response_id", "conversation", "prompt")
_OF_NO_CONSEQUENCE = {
    *("metadata", "client_metadata", "user", "store", "safety_identifier", "provider_specific_fields"),
    *("caller", "citations", "internal_chat_message_metadata_passthrough"),
}
"""Left out like all that is unknown, but not worth telling the user."""
_BETA = re.compile(
    "(claude-code|effort|context-1m|context-management|interleaved-thinking|adaptive-thinking|redact-thinking"
    "|thinking-token-count|per-turn-control|mid-conversation-(system|tool-changes)|advanced-tool-use"
    "|fine-grained-tool-streaming|token-efficient-tools|structured-outputs|output-\\d+k|extended-cache-ttl"
    "|prompt-caching(-scope)?)-[\\d-]+",
    re.ASCII,
)
_HEADERS: dict[WireProtocol, dict[str, str]] = {
    "chat": {},
    "responses": {"x-openai-internal-codex-responses-lite": "true"},
    "messages": {"anthropic-version": r"\d{4}-\d\d-\d\d"},
}


def allowed_body(protocol: WireProtocol, body: object) -> tuple[Json, set[str]]:
    """The request as it may go out, and the names of the fields and types that were left out."""
    if not isinstance(body, dict):
        raise Refused("the request is not a JSON object")
    for name in filter(body.get, _STORED_STATE):
        raise Refused(f"`{name}` is not relayed. Send the whole conversation in each request")
    dropped: set[str] = set()
    kept = _BODIES[protocol](body, dropped)
    assert isinstance(kept, dict)
    if not kept.get(conversation := "input" if protocol == "responses" else "messages"):
        raise Refused(f"the request has no `{conversation}`")
    if body.get("tools") and not kept.get("tools"):
        for name in ("tools", "tool_choice", "parallel_tool_calls"):
            kept.pop(name, None)
    return kept, dropped - _OF_NO_CONSEQUENCE


def allowed_headers(protocol: WireProtocol, headers: Mapping[str, str]) -> dict[str, str]:
    """`headers` are in lower case."""
    kept = {
        name: headers[name]
        for name, pattern in _HEADERS[protocol].items()
        if re.fullmatch(pattern, headers.get(name, ""), re.ASCII)
    }
    betas = [beta for beta in re.split(r"[,\s]+", headers.get("anthropic-beta", "")) if _BETA.fullmatch(beta)]
    return kept | ({"anthropic-beta": ",".join(betas)} if betas and protocol == "messages" else {})
