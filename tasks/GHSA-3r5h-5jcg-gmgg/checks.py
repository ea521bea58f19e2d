"""Model-written. Quotes that are never closed are cheap, and lines are split as before."""

import pytest
from vulnmark_checks import limits, may_refuse, probe

COUNT = 30_000
SINGLE, DOUBLE = "\\'", '\\"'


def test_unclosed_quotes_are_cheap():
    for sql in [
        f"select '{SINGLE * COUNT}",
        f'select "{DOUBLE * COUNT}',
        f"select /* '\"{(SINGLE + DOUBLE) * (COUNT // 2)} */ 1",
        f"select /* '{SINGLE * COUNT}\\\n' */ 1",
    ]:
        with limits(cpu_seconds=1.5), may_refuse():
            is_whole = probe.format_sql(sql) == sql
            assert is_whole


@pytest.mark.parametrize(
    ("sql", "formatted"),
    [
        ("select a  \r\nfrom t \rwhere b \n\n and c", "select a\nfrom t\nwhere b\n\n and c"),
        ("select 'a  \r\nb'  \r\n, \"c \rd\" \n", "select 'a  \r\nb'\n, \"c \rd\"\n"),
        ("select 'a\\' \r\nb' \r\nfrom t", "select 'a\\' \r\nb'\nfrom t"),
        ("select 'a\"' \r\n, '\" \r\n'", "select 'a\"'\n, '\" \r\n'"),
        ("select /* it's */ a \r\nfrom t", "select /* it's */ a\nfrom t"),
        ('select /* it\'s */ \r\n"a \r\nb" \r\nfrom t', 'select /* it\'s */\n"a \r\nb"\nfrom t'),
        ("select '" + "a\\' \r\n" * 5000 + "' \r\nb", "select '" + "a\\' \r\n" * 5000 + "'\nb"),
    ],
    ids=range(7),
)
def test_lines_are_split_as_before(sql, formatted):
    assert probe.format_sql(sql) == formatted
