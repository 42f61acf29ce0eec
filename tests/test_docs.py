"""Runs every `tql` block of the README and the docs, and follows their links.

A block's first line is a comment that names its logs under examples/logs. A `text` block straight after it is its exact
output, or its error. TRACEQL_REWRITE=1 rewrites those; add `-k NAME` for one page alone.
"""

import os
import re

import pytest

import traceql
from docs import make_views
from tests.traces import EXAMPLES, ROOT
from traceql.output.table import render_table

EXAMPLE = re.compile(r"^```tql\n(?P<script>.*?)^```\n(?:\s*```text\n(?P<output>.*?)^```$)?", re.MULTILINE | re.DOTALL)
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
PAGES = [page for page in MANUAL if "```tql" in page.read_text("utf-8")]


def output_of(example):
    comment, _, script = example["script"].partition("\n")
    assert comment.startswith("#"), f"this block does not name its logs:\n{example[0]}"
    with traceql.connect() as db:
        for log in re.findall(r"[^\s,#]+", comment):
            db.database.load([EXAMPLES / log])
        try:
            result = db.database.execute(script)
            text = render_table(result, 100) if result.schema else ""
        except traceql.Error as error:
            if example["output"] is None:
                raise
            text = str(error)
    return "".join(f"{line.rstrip()}\n" for line in text.splitlines())


def with_fresh_output(example):
    output = output_of(example)
    if example["output"] is None:
        return example[0]
    return example[0][: example.start("output") - example.start()] + output + "```"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_examples(page):
    fresh = EXAMPLE.sub(with_fresh_output, page.read_text("utf-8"))
    if os.environ.get("TRACEQL_REWRITE"):
        page.write_text(fresh, "utf-8")
    assert page.read_text("utf-8") == fresh


def prose_of(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text("utf-8"))


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_resolve():
    broken = []
    for page in MANUAL:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page)):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append((page.name, file, anchor))
    assert broken == []


def test_the_view_reference_is_current():
    assert make_views.PAGE.read_text("utf-8") == make_views.page(), "run `python -m docs.make_views`"
