import pytest

from vulnmark.errors import UsageError
from vulnmark.runs.options import RunOptions


@pytest.mark.parametrize(("typed", "limit"), [("auto", None), ("AUTO", None), ("1", 1), (" 12 ", 12)])
def test_provider_concurrency_is_read_as_typed(typed, limit):
    assert RunOptions(provider_concurrency=typed).policy.provider_concurrency == limit


@pytest.mark.parametrize("typed", ["0", "-1", "1.5", "many", ""])
def test_another_provider_concurrency_is_refused(typed):
    with pytest.raises(UsageError, match="auto or a whole number"):
        RunOptions(provider_concurrency=typed)


@pytest.mark.parametrize(("typed", "effort"), [(" High", "high"), ("NONE", "none"), ("", None)])
def test_reasoning_effort_is_read_as_typed(typed, effort):
    assert RunOptions(reasoning_effort=typed).settings.reasoning_effort == effort
