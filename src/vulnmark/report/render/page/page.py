"""The report as one HTML file that works offline."""

import base64
import hashlib
import json
from importlib.resources import files

import jinja2
import vl_convert

from vulnmark.models.names import is_baseline
from vulnmark.report import wording
from vulnmark.report.render.page.charts import figures
from vulnmark.report.render.page.explorer import explorer_data
from vulnmark.report.render.sections import LEGEND, sections
from vulnmark.report.stats.rates import Rate
from vulnmark.report.stats.summary import Report
from vulnmark.version import __version__

_SCRIPTS = ("dom.js", "transcript.js", "grid.js", "page.js")


def render_page(report: Report) -> str:
    drawn = figures(report)
    data = {"charts": {figure.key: figure.spec() for figure in drawn}, "tracks": explorer_data(report)}
    scripts = [
        vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;"),
        "\n".join(map(_asset, _SCRIPTS)),
    ]
    standings = [each for track in (report.review, report.repair) if track for each in track.leaderboard]
    return _template().render(
        report=report,
        sections=sections(report),
        figures=drawn,
        models=list(dict.fromkeys(sorted((each.model for each in standings), key=is_baseline))),
        legend=LEGEND,
        version=__version__,
        style=_asset("page.css"),
        scripts=scripts,
        script_hashes=" ".join(map(_policy_hash, scripts)),
        # With no "<" in it, nothing in the data can close or disturb its script element.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.globals["wording"] = wording
    environment.filters["line"] = wording.one_line
    environment.tests["rate"] = lambda value: isinstance(value, Rate)
    return environment.from_string(_asset("page.html"))


def _policy_hash(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
