"""Model-written. Cleans HTML with the given options, or with a subclass that spares some elements."""

from lxml_html_clean import Cleaner


class Sparing(Cleaner):
    def allow_element(self, el):
        return el.get("class") == "spare"


def clean(markup, options):
    return Cleaner(**options).clean_html(markup)


def clean_sparing(markup):
    return Sparing().clean_html(markup)
