"""Writes views.md from the comments in views/*.sql. Run it from the repository root: python -m docs.make_views"""

from pathlib import Path

from traceql.engine.describing import described
from traceql.language.catalog import VIEWS, View

PAGE = Path(__file__).with_name("views.md")
INTRODUCTION = """# Views

<!-- Generated from views/*.sql by `python -m docs.make_views`. -->

A [query](language.md) starts with one of these, and SQL can select from them. `describe VIEW` gives the same facts.
A duration is integer nanoseconds and a size is bytes. What a log does not say is NULL.
"""


def table(headings: list[str], rows: list[list[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def section(view: View) -> str:
    facts = [] if view.family == view.name else [f"It has the columns of [`{view.family}`](#{view.family})."]
    facts.append(f"Without `show` it gives {', '.join(f'`{name}`' for name in view.everyday)}.")
    facts += [f"`top` ranks by `{view.quantity}`."] if view.quantity else []
    measures = ["count", *(f"{function}_{column}" for function, column in view.measures)]
    facts.append(f"`by` gives {', '.join(f'`{name}`' for name in measures)}.")
    fields = [described(view.fields[name]) for name in view.added]
    rows = [[f"`{field['column']}`", f"{field['type']}", f"{field['meaning']}"] for field in fields]
    columns = [table(["column", "type", "meaning"], rows)] if rows else []
    return "\n\n".join([f"## {view.name}", view.meaning, "\n".join(facts), *columns])


def page() -> str:
    index = table(["view", "a row is"], [[f"[`{name}`](#{name})", view.meaning] for name, view in VIEWS.items()])
    return INTRODUCTION + "\n" + "\n\n".join([index, *map(section, VIEWS.values())]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
