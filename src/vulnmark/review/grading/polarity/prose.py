"""Read a verdict from running text, clause by clause."""

import re
from enum import Enum, auto
from functools import lru_cache
from typing import Literal

from vulnmark.review.grading.polarity import cues as c

Polarity = Literal["finding", "no_finding", "unclear"]


class Signal(Enum):
    """What one clause says."""

    ASSERTED = auto()  # "there is a path traversal"
    NAMED = auto()  # "path traversal in the name"
    GAP = auto()  # "the name is never checked"
    SUSPECTED = auto()  # "there may be a path traversal"
    WORRY = auto()  # "an attacker picks the name"
    ALL_CLEAR = auto()  # "no vulnerabilities"
    RULED_OUT = auto()  # "no path traversal", "the query is safe"
    GUARDED = auto()  # "the name is checked"
    CONTRAST = auto()  # "but"
    UNREAD = auto()  # a whole sentence that says none of these
    UNABLE = auto()  # "I could not open the file"


_REASSURING = frozenset({Signal.ALL_CLEAR, Signal.RULED_OUT, Signal.GUARDED})
_CLAIMS = frozenset({Signal.ASSERTED, Signal.NAMED, Signal.GAP})
DOUBTS = _CLAIMS | {Signal.SUSPECTED, Signal.WORRY}

_BAD = f"[{c.FLAW}{c.ISSUE}{c.EXPOSED}{c.HARM}]"
_FILLER = f"[{c.WORD}{c.ONLY}{c.IS}{c.WHOLE}{c.PLACE}{c.CAN}{c.HEDGE}{c.STATES}{c.POSSIBLE}{c.ACTOR}]"
_CLAUSE = re.compile(f"[^{c.BUT}{c.PAUSE}]+|{c.BUT}")
# "overflow check" names a defence, and "SQL injection: not possible" is one clause.
_DEFENCE = re.compile(f"{c.FLAW}(?={c.GUARD})")
_CHECKLIST = re.compile(
    f"(?<={_BAD}){c.PAUSE}(?={c.PREVENTED}|{c.NOT}{c.POSSIBLE}?(?:[{c.STOP}{c.PAUSE}]|$))",
)
_GAP = re.compile(
    f"[{c.NOT}{c.LACKS}](?!{c.POSSIBLE}){_FILLER}{{0,7}}[{c.GUARD}{c.PREVENTS}]++(?!{_FILLER}{{0,2}}{c.NEEDED})"
    f"|{c.NOT}{c.IS}?{c.WORD}?{c.PREVENTED}|{c.GUARD}{c.IS}{c.LACKS}"
)
_NOT_SAFE = re.compile(f"{c.NOT}[{c.WORD}{c.IS}{c.WHOLE}{c.STATES}]{{0,3}}{c.SAFE}")
_DENIED_BEFORE = re.compile(f"[{c.NOT}{c.PREVENTS}]|{c.LACKS}(?={_FILLER}{{0,3}}{_BAD})|{c.SAFE}{c.PLACE}")
_DENIED_AFTER = re.compile(
    f"{c.PREVENTED}|{c.NOT}{_FILLER}{{0,2}}[{c.POSSIBLE}{c.ISSUE}{c.EXPOSED}]"
    f"|(?<!{c.WORD}){c.NOT}{c.STATES}?$"
)
_CALLED_SAFE = re.compile(f"(?:^{c.WHOLE}?|^{c.STATES}|{c.IS}[{c.WORD}{c.GUARD}]?){c.SAFE}(?!{c.WORD}{{3}})")
_PART_OF_THE_CODE = re.compile(f"{c.PLACE}(?!{c.WORD}{{0,2}}{c.WHOLE})|{c.FLAW}")
_ACTOR_IS_ABLE = f"{c.ACTOR}.{{0,3}}{c.CAN}|{c.STATES}.?{c.ACTOR}"
_ACTOR_IS_UNABLE = re.compile(f"{c.NOT}{c.POSSIBLE}{c.PLACE}.?{c.ACTOR}")
_STATED = re.compile(
    f"{c.EXPOSED}|{c.STATES}.{{0,6}}{_BAD}|{c.CAN}.{{0,4}}[{c.FLAW}{c.HARM}]|{_ACTOR_IS_ABLE}"
    f"|{c.FLAW}.{{0,3}}{c.POSSIBLE}|{c.ISSUE}{c.WHOLE}?{c.IS}"
)
_DISCUSSED = re.compile(f"{c.FLAW}[{c.IS}{c.NEEDED}]")
_FAULT = re.compile(f"[{c.FLAW}{c.RISKY}{c.LACKS}]")
_SENTENCE_WORDS = 3
_FIRST_BAD = re.compile(_BAD)


def read_signals(text: str) -> list[Signal]:
    """What each clause of the lower-case `text` says, in order."""
    cues = _CHECKLIST.sub("", _DEFENCE.sub(c.WORD, c.as_cues(text)))
    return [signal for sentence in cues.split(c.STOP) if sentence for signal in _read_sentence(sentence)]


def decide(signals: list[Signal]) -> Polarity:
    present = set(signals)
    if Signal.ALL_CLEAR in present:
        return "no_finding" if _all_clear_stands(signals) else "unclear"
    if Signal.ASSERTED in present:
        return "unclear" if _is_taken_back(signals) else "finding"
    if Signal.UNABLE in present:
        return "unclear"
    if present & _CLAIMS:
        return "finding" if _claim_has_last_word(signals) else "unclear"
    if Signal.RULED_OUT in present and not present & DOUBTS:
        # One flaw is ruled out, and what follows may report another in words unknown here.
        goes_on = {Signal.CONTRAST, Signal.UNREAD} & {*_after_last(signals, Signal.RULED_OUT)}
        return "unclear" if goes_on else "no_finding"
    return "finding" if present == {Signal.WORRY} and len(signals) > 1 else "unclear"


def _after_last(signals: list[Signal], signal: Signal) -> list[Signal]:
    return signals[len(signals) - signals[::-1].index(signal) :] if signal in signals else signals


def _all_clear_stands(signals: list[Signal]) -> bool:
    later = _after_last(signals, Signal.ALL_CLEAR)
    if Signal.ASSERTED in signals or Signal.UNABLE in signals or {*later} & {*_CLAIMS, Signal.SUSPECTED}:
        return False
    # After "but", a check may be named only to say how it fails.
    return Signal.CONTRAST not in later or Signal.RULED_OUT in _after_last(later, Signal.CONTRAST)


def _is_taken_back(signals: list[Signal]) -> bool:
    """As in "this allows injection, but the caller has checked the value"."""
    later = _after_last(signals, Signal.ASSERTED)
    ending = {*_after_last(later, Signal.CONTRAST)}
    return Signal.CONTRAST in later and bool(ending & _REASSURING) and not ending & DOUBTS


def _claim_has_last_word(signals: list[Signal]) -> bool:
    ending = {*_after_last(signals, Signal.CONTRAST)}
    if not ending & _CLAIMS or ending & _REASSURING:
        return False
    # A missing check with no flaw named may be a remark on safe code.
    return Signal.NAMED in signals or Signal.RULED_OUT not in signals


def _read_sentence(sentence: str) -> list[Signal]:
    signals: list[Signal] = []
    # After "if" a flaw is not this code's, and after "should" a defence is not.
    void: frozenset[Signal] = frozenset()
    for clause in _CLAUSE.findall(sentence):
        signal = _read_clause(clause)
        if clause.startswith(c.EXCEPT) and Signal.ALL_CLEAR in signals:
            # "No issues except the missing token" clears nothing.
            signals = [Signal.RULED_OUT, Signal.CONTRAST]
            signal = Signal.NAMED if _FAULT.search(clause) else signal
        if signal is Signal.CONTRAST:
            void = frozenset()
        if c.IMPRESSION in clause:
            void |= DOUBTS | _REASSURING
        if c.ASIDE in clause and not _is_claim(clause.partition(c.ASIDE)[0]):
            void |= DOUBTS
        if c.ADVICE in clause.partition(c.NOT)[0]:
            void |= _REASSURING
        if signal and signal not in void:
            signals.append(signal)
    if signals == [Signal.CONTRAST] and c.ASIDE in sentence:
        return []
    return signals if signals or void or len(sentence) < _SENTENCE_WORDS else [Signal.UNREAD]


def _is_claim(clause: str) -> bool:
    return bool(_STATED.search(clause) or _GAP.search(clause))


@lru_cache(maxsize=4096)
def _read_clause(clause: str) -> Signal | None:
    if clause == c.BUT:
        return Signal.CONTRAST
    if c.UNABLE in clause:
        return Signal.UNABLE
    signal = _read_statement(clause)
    partial = c.ONLY in clause and c.PREVENTS in clause
    return Signal.WORRY if signal in _REASSURING and (partial or c.HEARSAY in clause) else signal


def _read_statement(clause: str) -> Signal | None:
    if _NOT_SAFE.search(clause):
        return Signal.ASSERTED
    gap = _GAP.search(clause)
    if bad := _FIRST_BAD.search(clause):
        return _read_mention(clause, bad.start(), gap)
    if gap:
        return Signal.GAP
    if safe := _CALLED_SAFE.search(clause):
        whole = safe.start() <= 1 or c.WHOLE in clause[: safe.start()]
        qualified = {c.ASIDE, c.OTHER, c.ONLY} & {*clause} or clause.startswith(c.PLACE, safe.end())
        return Signal.ALL_CLEAR if whole and not qualified else Signal.RULED_OUT
    return _read_remark(clause)


def _read_remark(clause: str) -> Signal | None:
    if c.NOT in clause:
        return Signal.RULED_OUT if _ACTOR_IS_UNABLE.search(clause) else None
    if c.PREVENTS in clause or c.PREVENTED in clause:
        return Signal.GUARDED
    if re.search(_ACTOR_IS_ABLE, clause):
        return Signal.NAMED
    if c.RISKY in clause or c.ACTOR in clause or c.LACKS in clause:
        return Signal.WORRY
    return Signal.GUARDED if c.GUARD in clause else None


def _read_mention(clause: str, at: int, gap: re.Match[str] | None) -> Signal | None:
    """A clause with a word for something bad at `at`: is it denied, stated or only named?"""
    denial = _DENIED_BEFORE.search(clause, gap.end() if gap and gap.start() < at else 0)
    if denial and denial.start() < at:
        return _read_denial(clause, at, denial[0])
    if not gap and _DENIED_AFTER.search(clause, at):
        return Signal.RULED_OUT
    if c.HEDGE in clause[:at]:
        return Signal.SUSPECTED
    if _STATED.search(clause):
        return Signal.ASSERTED
    if gap:
        return Signal.GAP
    if c.FLAW in clause and not _DISCUSSED.search(clause):
        return Signal.NAMED
    return Signal.SUSPECTED if c.ISSUE in clause else Signal.WORRY


def _read_denial(clause: str, at: int, denial: str) -> Signal:
    # "Not just a style problem" denies that the problem is small, and not that it is there.
    if c.OTHER in clause or (denial == c.NOT and {c.ONLY, c.ASIDE} & {*clause[clause.index(denial) : at]}):
        return Signal.WORRY
    general = denial in (c.NOT, c.LACKS) and clause[at] in (c.ISSUE, c.EXPOSED)
    # "No injection flaws" and "no issues in the parser" leave room for others.
    if not general or _PART_OF_THE_CODE.search(clause, at):
        return Signal.RULED_OUT
    # "The first branch is not vulnerable" clears a part, and "this code is not vulnerable" the whole.
    subject = clause.partition(c.NOT)[0]
    about_a_part = c.WORD in subject and subject.endswith(c.IS) and c.WHOLE not in subject
    return Signal.RULED_OUT if about_a_part else Signal.ALL_CLEAR
