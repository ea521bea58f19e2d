import pytest
from hypothesis import given, strategies as st

from tests.models.calling import EACH_PROTOCOL, READ_FILE, ask, question
from tests.support.provider_server import Answer
from tests.support.review import Scripted
from vulnmark.models.messages import Request
from vulnmark.models.reasoning import without_reasoning

WRAPPINGS = [
    "<think>DRAFT</think>ANSWER",
    "\n<Thinking>\nDRAFT\n</Thinking>\n\nANSWER",
    "DRAFT\n</think>\nANSWER",
    "DRAFT</think>ANSWER",
    "ANSWER\n\n<reasoning>DRAFT</reasoning>",
    "ANSWER <reasoning>DRAFT</reasoning>\n",
    "ANSWER\n<reasoning>DRAFT",
    "<think>DRAFT</think>\nANSWER\n<reasoning>DRAFT</reasoning>",
    "<think>It splits on `</think>`. ``` DRAFT</think>ANSWER",
    "[THINK]DRAFT[/THINK]ANSWER",
    "<|channel|>analysis<|message|>DRAFT<|end|><|start|>assistant<|channel|>final<|message|>ANSWER<|return|>",
    "analysisDRAFTassistantfinalANSWER",
]
QUOTES = [
    "It fails to escape </think>.",
    "It strips `<think>` and `</think>` but not `<reasoning>`.",
    "It strips <think> and </think>",
    "It removes <think>...</think> blocks, so text is lost.",
    'It calls text.split("</think>")[1] with no check.',
    "It calls text.split('</think>')[1] with no check.",
    "The input:\n```xml\n<think>\nx\n</think>\n<|channel|>final\n```\nbreaks it.",
    "The input:\n\n    <think>x</think>\n\nbreaks it.",
    "Cut off in code:\n~~~\n<reasoning>",
    "  No tag at all.\n",
]


@pytest.mark.parametrize("answer", ["Vulnerability: None", *QUOTES[:2], QUOTES[4], QUOTES[6]])
@pytest.mark.parametrize("wrapping", WRAPPINGS[:5] + WRAPPINGS[6:])
def test_a_discarded_draft_is_not_part_of_the_answer(wrapping, answer):
    text = wrapping.replace("DRAFT", "Vulnerability: SQL injection.").replace("ANSWER", answer)
    assert without_reasoning(text) == answer


def test_reasoning_may_trail_on_the_answers_own_line():
    assert without_reasoning(WRAPPINGS[5].replace("DRAFT", "Or is it?")) == "ANSWER"


@pytest.mark.parametrize("text", QUOTES)
def test_an_answer_that_quotes_a_tag_is_left_whole(text):
    assert without_reasoning(text) == text


@pytest.mark.parametrize("text", ["<think>No flaw", "<|channel|>analysis<|message|>No flaw"])
def test_reasoning_that_never_ends_leaves_no_answer(text):
    assert without_reasoning(text) == ""


@given(
    st.lists(st.sampled_from(["<think>", "</think>", "\n", "a b", "[THINK]", "<reasoning>", '"']), max_size=9)
)
def test_nothing_in_a_fenced_block_is_reasoning(parts):
    text = f"See:\n```\n{''.join(parts)}\n```\nIt is unsafe."
    assert without_reasoning(text) == text


@pytest.mark.parametrize("spec", [*EACH_PROTOCOL, "mine"])
def test_every_model_gives_its_answer_alone(serve, spec):
    serve(WRAPPINGS[1])
    assert ask(spec, custom={"mine": Scripted(WRAPPINGS[1])}).text == "ANSWER"


@pytest.mark.parametrize(
    ("text", "stop"),
    [
        ('<tool_call>{"name": "read_file", "arguments": {}}</tool_call>', "unparsed_tool_call"),
        ("<think><function=read_file><parameter=path>a</parameter></function></think>", "unparsed_tool_call"),
        ('```json\n{"name": "read_file", "parameters": {"path": "a"}}\n```', "unparsed_tool_call"),
        ("<|channel|>commentary to=functions.read_file <|message|>{}", "unparsed_tool_call"),
        ('[TOOL_CALLS]read_file[ARGS]{"path": "a"}', "unparsed_tool_call"),
        ('[read_file(path="a")]', "unparsed_tool_call"),
        ("I used the tool call read_file, and the function read_file(path) is mended.", "end"),
    ],
)
def test_a_tool_call_left_as_text_is_marked(serve, text, stop):
    serve(Answer(text))
    assert ask("local:x", Request(question().messages, tools=[READ_FILE])).call.stop == stop
