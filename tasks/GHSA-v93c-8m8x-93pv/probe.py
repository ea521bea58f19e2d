"""Model-written. Links the addresses in HTML, by the usual patterns or a caller's own."""

import re

from lxml_html_clean import autolink_html


def link(markup, **patterns):
    return autolink_html(
        markup, **{name: [re.compile(one) for one in given] for name, given in patterns.items()}
    )
