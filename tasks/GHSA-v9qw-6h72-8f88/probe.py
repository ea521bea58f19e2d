"""Model-written. Cleans a style element with the default settings."""

from lxml_html_clean import clean_html


def clean(css):
    return clean_html(f"<div><style>{css}</style><p>text</p></div>")


def clean_by_default(markup):
    return clean_html(markup)
