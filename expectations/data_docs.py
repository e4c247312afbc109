"""Data Docs as one page that needs no network.

Great Expectations' renderer makes the content. Its HTML view is replaced: that loads scripts and styles from CDNs, and
leaves descriptions and observed values unescaped.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from string import Template
from typing import Any

import jinja2
from great_expectations.core.expectation_validation_result import ExpectationSuiteValidationResultSchema
from great_expectations.render.renderer import ValidationResultsPageRenderer

_LONGEST_TEXT = 600  # characters; an expectation may list thousands of columns or categories


def render(document: dict[str, Any], messages: Sequence[str]) -> str:
    """`document` is a suite's validation result, as JSON."""
    results = ExpectationSuiteValidationResultSchema().loads(json.dumps(document))
    _overview, *sections = ValidationResultsPageRenderer().render(results).to_json_dict()["sections"]
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    page = environment.from_string(Path(__file__).with_suffix(".html").read_text(encoding="utf-8"))
    return page.render(results=results, sections=sections, messages=messages, text=_text)


def _text(content: Any) -> str:
    """A value or a string template, as plain text."""
    if isinstance(content, dict):
        template = content["string_template"]
        params = template.get("params") or {}
        if icon := params.get("markdown_status_icon"):
            return {"✅": "met", "❌": "failed"}.get(icon, "error")
        content = Template(template["template"]).safe_substitute(params) if params else template["template"]
    words = str(content).strip()
    return words if len(words) <= _LONGEST_TEXT else f"{words[:_LONGEST_TEXT]}…"
