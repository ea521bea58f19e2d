"""Whether an answer reports a flaw, reports none, or cannot be read with confidence.

A verdict from here can overrule a judge, so every doubt comes out as `unclear`.
"""

from vulnmark.models.reasoning import without_reasoning
from vulnmark.review.grading.polarity.fields import as_plain_lines, read_fields, without_code_blocks
from vulnmark.review.grading.polarity.prose import Polarity, decide, read_signals

__all__ = ["Polarity", "read_polarity"]

# Far past any real review, and short enough that one runaway reply cannot stall a run.
_CHARACTERS_READ = 200_000


def read_polarity(text: str) -> Polarity:
    """Labelled fields, in Markdown or JSON, decide. Without any, the prose does."""
    answer = without_reasoning(text)
    lines = as_plain_lines(answer[:_CHARACTERS_READ])
    if stated := read_fields(lines):
        return stated
    return decide(read_signals(without_code_blocks(lines))) if len(answer) <= _CHARACTERS_READ else "unclear"
