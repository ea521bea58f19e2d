"""Model-written. Cleans a tree from the XML parser, and writes it as HTML."""

import lxml.etree
import lxml.html
from lxml_html_clean import Cleaner


def clean(markup, in_place):
    tree = lxml.etree.fromstring(markup, lxml.html.xhtml_parser)
    cleaner = Cleaner(safe_attrs_only=False, remove_unknown_tags=False)
    if in_place:
        cleaner(tree)
    else:
        tree = cleaner.clean_html(tree)
    return lxml.html.tostring(tree, encoding="unicode")


def clean_by_default(markup):
    return Cleaner().clean_html(markup)
