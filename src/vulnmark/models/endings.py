"""Every known way for a call to end, on any protocol, and what follows from it."""

import json
import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import lru_cache
from typing import Any, Literal, NamedTuple, cast

from vulnmark.limits import KIB, MIB, REPLY_BYTES
from vulnmark.models.messages import Call, Settings, Stop

NO_REASON = "no reason given"
"""The `stop_detail` of a reply whose server did not say why it ended."""


class Ending(NamedTuple):
    action: Literal["answer", "own_failure", "retry", "error", "stop"]
    """An answer and the model's own failure are replies, and are graded. The rest are never graded."""
    codes: str = ""
    """A pattern for the providers' finish reasons and error codes, in lower case."""
    words: str = ""
    """A pattern for error messages, from servers that give no code."""


# Where a reply has several codes, the first row that matches one decides.
ENDINGS = {
    "bad_tool_call": Ending(
        "own_failure",
        "tool_use_failed|malformed_(function|tool)_(call|use)|unexpected_tool_call|output_parse_failed",
        "malformed_function_call|(error parsing|failed to parse) tool call(?! arguments as json)",
    ),
    "blocked": Ending(
        "error",
        "(cyber|bio)_policy|.*_policy_violation|content_filter(ed)?|guardrail_intervened|(image_)?safety"
        "|prohibited_content|blocklist|spii|recitation|sensitive|data_inspection_failed",
        "(input|output|prompt|content|request|message) (was|has been) flagged"
        "|content (filtering|management) policy|limited access to this content",
    ),
    "refused": Ending("own_failure", "refusal"),
    "context_overflow": Ending(
        "own_failure",
        "context_length_exceeded|exceed_context_size_error",
        "(prompt|input) (is )?too long|maximum context length|input token count.{0,40}exceeds"
        "|context(?! deadline| cancel).{0,30}(exceeded|overflow|is full|too small|limit reached)"
        "|(exceed|(long|larg|great)er than|reached|not fit).{0,60}\\b(context(?! deadline| cancel)|n_ctx)"
        "|(exceeds|longer than) the max(imum)? (model|allowed|sequence) length|exceeded model token limit"
        "|max_new_tokens. must be <=|inputs. must have less than|context shift is disabled"
        "|reduce the length of the messages",
    ),
    "truncated": Ending(
        "own_failure", "(model_)?length|max_(output_|completion_)?tokens|model_context_window_exceeded"
    ),
    "quota_exhausted": Ending(
        "stop",
        "insufficient_quota|credit_balance_exhausted|.*_spend_limit_(exceeded|reached)"
        "|organization_usage_limit_exceeded|billing_error|payment_required",
        "credit balance is too low|reached your specified.{0,20} usage limits?"
        "|usage limit (was |has been )?reached",
    ),
    "unknown_model": Ending(
        "stop",
        "model_not_found",
        "not a valid model|(unknown|invalid|no such) model(?! (out|resp|param))"
        "|model \\S+ (does not exist|not found)",
    ),
    "bad_key": Ending("stop", "invalid_api_key|authentication_error"),
    "redirected": Ending("stop"),
    "rate_limited": Ending("retry", "rate_limit_exceeded|rate_limit_error|slow_down"),
    "server_error": Ending("retry", "overloaded_error|provider_overloaded|provider_unavailable"),
    # Also any finish reason that this table does not know.
    "unfinished": Ending(
        "retry", "abort(ed)?|cancell?ed|insufficient_system_resource|schema_enforcement_failed"
    ),
    "timeout": Ending("retry"),
    "unreachable": Ending("retry"),
    "too_many_files": Ending("retry"),
    "connection_lost": Ending("retry"),
    "bad_reply": Ending("retry"),
    "empty_reply": Ending("retry"),
    "bad_request": Ending("error"),
    "reply_too_large": Ending("error"),
    "end": Ending(
        "answer", "stop(_sequence)?|end(_turn)?|eos(_token)?|completed?|tool_(calls?|use)|function_call"
    ),
}
_STATUSES: dict[int, str] = {
    401: "bad_key",
    402: "quota_exhausted",
    403: "bad_key",
    404: "unknown_model",
    408: "timeout",
    409: "server_error",
    429: "rate_limited",
}


@dataclass
class CallFailure(Exception):
    """One try that gave no answer. Its message may still hold a key."""

    kind: str
    """A key of `ENDINGS`."""
    message: str
    retry_after_s: float | None = None
    should_retry: bool | None = None
    """The provider's own advice."""
    call: Call | None = None
    """What the try was billed for, if the provider said."""

    @property
    def passing(self) -> bool:
        return ENDINGS[self.kind].action == "retry" if self.should_retry is None else self.should_retry

    def rejects(self, parameter: str) -> bool:
        """Whether the model takes no such parameter. A value out of range is the user's to mend."""
        out_of_range = "range|between|(less|greater) than|too large|(above|below).m(ax|in)"
        return (
            self.kind == "bad_request"
            and parameter in self.message.lower()
            and not re.search(out_of_range, self.message, re.I)
        )


def read_ending(call: Call, has_tool_calls: bool, reason: object, upstream_reason: object = None) -> None:
    """Set `call.stop` from the provider's finish reason. Raises `CallFailure` if nothing can be graded.

    A router's `upstream_reason` can tell of a failure, but only its own reason vouches for an answer.
    """
    reasons = [str(each) for each in (reason, upstream_reason) if each]
    kind = _kind_of(tuple(reasons))
    if kind is None or kind == "end":
        kind = (_kind_of((str(reason),)) or "unfinished") if reason else "end"
    if kind == "end":
        call.stop, call.stop_detail = "tool_calls" if has_tool_calls else "end", None if reason else NO_REASON
    elif ENDINGS[kind].action == "own_failure":
        call.stop, call.stop_detail = cast(Stop, kind), None if kind == "refused" else reasons[-1]
    else:
        raise CallFailure(kind, f"the provider ended the reply with: {', '.join(reasons)}", call=call)


def should_ask_again(call: Call, settings: Settings) -> bool:
    """Whether a saved answer is one that release 0570ded kept, though the failure was not the model's."""
    detail = call.stop_detail or ""
    if call.stop == "truncated" and call.route == "anthropic":
        # Its default cap was too low, and unlike today's it was not recorded.
        return detail == "max_tokens" and settings.max_tokens is None and call.max_tokens is None
    if call.stop != "refused" or call.route == "custom" or not detail:
        return False
    # It stored a filter's block as a refusal, with the provider's code or error as the detail.
    if error := re.match(r"HTTP \d+(?: \((.*?)\))?", detail):
        return _kind_of(tuple((error[1] or "").split(", "))) != "refused"
    return _kind_of((detail,)) not in ("end", "truncated")


@lru_cache(maxsize=256)
def _kind_of(codes: tuple[str, ...]) -> str | None:
    for kind, ending in ENDINGS.items():
        if ending.codes and any(re.fullmatch(ending.codes, code.strip().lower()) for code in codes):
            return kind
    return None


def reply_too_large() -> CallFailure:
    return CallFailure("reply_too_large", f"the reply is larger than the limit of {REPLY_BYTES // MIB} MiB")


def classify(status: int, body: object, headers: Mapping[str, str], call: Call | None = None) -> CallFailure:
    """`body` is parsed JSON, or text. A status of 200 stands for an error inside a successful response."""
    if 300 <= status < 400:
        target = headers.get("location", "another address")
        return CallFailure("redirected", f"HTTP {status}: a redirect to {target}, which is not followed")
    error = _error_object(body)
    labels, words = _labels(error), _words(error)
    inner_status = error.get("code")
    meant = inner_status if status < 300 and isinstance(inner_status, int) else status
    retry_after_s = _retry_after(headers)
    if meant == 402 and retry_after_s is not None:
        kind = "rate_limited"
    else:
        kind = _kind(meant, labels, words, error)
    details = ", ".join(labels + ([f"param: {error['param']}"] if error.get("param") else []))
    message = f"HTTP {status}" + (f" ({details})" if details else "") + (f": {words}" if words else "")
    advice = {"true": True, "false": False}.get(headers.get("x-should-retry", ""))
    return CallFailure(kind, message, retry_after_s, advice, call)


def _kind(status: int, labels: list[str], words: str, error: Mapping[str, Any]) -> str:
    if (known := _kind_of(tuple(labels))) and known not in ("end", "truncated"):
        return known
    if "flagged_input" in _metadata(error):
        return "blocked"
    is_page = "page" in error
    if status not in (401, 402, 429) and not is_page:
        for kind, ending in ENDINGS.items():
            # Local servers report a model's own failure as a 5xx. Other words there describe a passing fault.
            may_be = ending.words and (status < 500 or ending.action == "own_failure")
            if may_be and re.search(ending.words, words, re.I):
                return kind
    # A firewall or guardrail that dislikes one prompt says nothing about the key or the model.
    if status == 403 and (is_page or re.search("guardrail|request blocked", words, re.I)):
        return "blocked"
    if 400 <= status < 500 or "invalid_prompt" in labels:
        return _STATUSES.get(status, "bad_request")
    return "server_error"


def _error_object(body: object) -> Mapping[str, Any]:
    if isinstance(body, list) and body:
        body = body[0]
    if isinstance(body, dict):
        error = body.get("error") or body
        return error if isinstance(error, dict) else {"message": error}
    text = str(body or "")[: 64 * KIB]
    if text.lstrip().startswith("<"):
        return {"message": re.sub(r"(?is)<(style|script)\b.*?(</\1>|$)|<[^<>]*>", " ", text), "page": True}
    return {"message": text}


def _metadata(error: Mapping[str, Any]) -> Mapping[str, Any]:
    metadata = error.get("metadata")
    return metadata if isinstance(metadata, dict) else {}


def _labels(error: Mapping[str, Any]) -> list[str]:
    places = [part for part in (error, error.get("metadata"), error.get("details")) if isinstance(part, dict)]
    found = (place.get(name) for place in places for name in ("code", "type", "error_type", "error_code"))
    return list(dict.fromkeys(label for label in found if label and isinstance(label, str)))


def _words(error: Mapping[str, Any]) -> str:
    """OpenRouter keeps the upstream provider's own words in `metadata.raw`."""
    upstream = _metadata(error).get("raw")
    message = error.get("message", error.get("detail", error))
    parts = (part if isinstance(part, str) else json.dumps(part) for part in (message, upstream) if part)
    return " ".join(parts)[: 64 * KIB].strip()


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit_s in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        value = headers.get(name, "")
        try:
            seconds = float(value) * unit_s
        except ValueError:
            try:
                seconds = parsedate_to_datetime(value).timestamp() - time.time()
            except (ValueError, OverflowError):
                continue
        if math.isfinite(seconds):
            return max(0.0, seconds)
    return None
