"""What a provider's error means, whatever shape it comes in."""

import json
import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, Literal, get_args

from vulnmark.limits import KIB, MIB, REPLY_BYTES
from vulnmark.models.messages import Call

Passing = Literal[
    "rate_limited", "server_error", "timeout", "unreachable", "connection_lost", "bad_reply", "empty_reply"
]
"""Failures that another try may mend."""
Fatal = Literal["bad_key", "unknown_model", "quota_exhausted", "redirected"]
"""Failures that every later call to the model would meet too."""
Kind = Passing | Fatal | Literal["bad_request", "blocked", "reply_too_large", "refused", "context_overflow"]
FATAL, _PASSING = get_args(Fatal), get_args(Passing)

_LABELS: dict[Kind, str] = {
    "refused": "cyber_policy|bio_policy|.*_policy_violation|content_filter|refusal",
    "context_overflow": "context_length_exceeded|exceed_context_size_error",
    "quota_exhausted": "insufficient_quota|credit_balance_exhausted|.*_spend_limit_(exceeded|reached)"
    "|organization_usage_limit_exceeded|billing_error|payment_required",
    "unknown_model": "model_not_found",
    "bad_key": "invalid_api_key|authentication_error",
    "rate_limited": "rate_limit_exceeded|rate_limit_error|slow_down",
    "server_error": "overloaded_error|provider_overloaded|provider_unavailable",
}
_WORDS: dict[Kind, str] = {
    "context_overflow": "prompt is too long|maximum context length|exceeds? the (available )?context"
    "|exceed context limit|context (length|window|size) (has been |is |was )?exceeded"
    "|longer than the maximum model length|input is too long|input token count.{0,40}exceeds",
    "quota_exhausted": "credit balance is too low|reached your specified.{0,20} usage limits?"
    "|usage limit (was |has been )?reached",
    "unknown_model": "not a valid model|(unknown|invalid|no such) model(?! (out|resp|param))"
    "|model \\S+ (does not exist|not found)",
    "refused": "(input|output|prompt|content|request|message) (was|has been) flagged"
    "|content filtering policy|limited access to this content",
}
_STATUSES: dict[int, Kind] = {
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

    kind: Kind
    message: str
    retry_after_s: float | None = None
    should_retry: bool | None = None
    """The provider's own advice."""
    call: Call | None = None
    """What the try was billed for, if the provider said."""

    @property
    def passing(self) -> bool:
        return self.kind in _PASSING if self.should_retry is None else self.should_retry

    def rejects(self, parameter: str) -> bool:
        """Whether the model takes no such parameter. A value out of range is the user's to mend."""
        out_of_range = "range|between|(less|greater) than|too large|(above|below).m(ax|in)"
        return (
            self.kind == "bad_request"
            and parameter in self.message.lower()
            and not re.search(out_of_range, self.message, re.I)
        )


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
        kind: Kind = "rate_limited"
    else:
        kind = _kind(meant, labels, words, error)
    details = ", ".join(labels + ([f"param: {error['param']}"] if error.get("param") else []))
    message = f"HTTP {status}" + (f" ({details})" if details else "") + (f": {words}" if words else "")
    advice = {"true": True, "false": False}.get(headers.get("x-should-retry", ""))
    return CallFailure(kind, message, retry_after_s, advice, call)


def _kind(status: int, labels: list[str], words: str, error: Mapping[str, Any]) -> Kind:
    for kind, pattern in _LABELS.items():
        if any(re.fullmatch(pattern, label) for label in labels):
            return kind
    if "flagged_input" in _metadata(error):
        return "refused"
    is_page = "page" in error
    if status not in (401, 402, 429) and not is_page:
        for kind, pattern in _WORDS.items():
            # Only overflow is known to arrive as a 5xx; other words there describe a passing fault.
            if (status < 500 or kind == "context_overflow") and re.search(pattern, words, re.I):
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
