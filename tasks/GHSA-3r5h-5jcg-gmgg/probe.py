"""Model-written. Formats SQL with no options."""

import sqlparse


def format_sql(sql):
    return sqlparse.format(sql)
