"""Tables and documents as Markdown, LaTeX and CSV, in which users' text stays text."""

import re
from collections.abc import Iterable, Iterator

import polars as pl

from graphdoor.base.errors import printable
from graphdoor.evaluation.document import Claim, Command, Document, Section, Table
from graphdoor.evaluation.tables import spreadsheet_csv

LATEX = str.maketrans(
    {special: f"\\{special}" for special in "&%$#_{}"}
    | {bracket: f"{{{bracket}}}" for bracket in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"‰": r"\textperthousand{}", "→": r"$\to$"}
)


def claims_table(claims: Iterable[Claim]) -> Table:
    rows = [[claim.text, claim.evidence, claim.judgement] for claim in claims]
    return Table("The paper's claims", ["Claim", "Evidence", "Verdict"], rows)


def file_stem(section: Section, index: int) -> str:
    """Return the file name, without suffix, of a section's table or figure, counted from 0."""
    return f"{section.name}-{chr(ord('a') + index)}"


def as_csv(table: Table) -> str:
    schema = dict.fromkeys(table.headings, pl.String)
    return spreadsheet_csv(pl.DataFrame(table.rows, schema, orient="row"))


def as_latex(table: Table) -> str:
    """Render a table as a `tabular` that needs the booktabs package."""

    def line(cells: Iterable[str]) -> str:
        return " & ".join(printable(cell).translate(LATEX) for cell in cells) + r" \\"

    lines = [f"% {printable(table.caption)}", rf"\begin{{tabular}}{{{'l' * len(table.headings)}}}"]
    lines += [r"\toprule", line(table.headings), r"\midrule", *map(line, table.rows)]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])


def as_markdown(document: Document) -> str:
    conclusions = "\n".join(
        f"\n      {printable(line)}\n" if isinstance(line, Command) else f"- {_markdown(line)}"
        for line in document.conclusions
    )
    blocks = [block for section in document.sections for block in _markdown_blocks(section)]
    return "\n\n".join([f"# {_markdown(document.title)}", conclusions, *blocks]) + "\n"


def _markdown_blocks(section: Section) -> Iterator[str]:
    yield f"## {_markdown(section.title)}"
    yield from map(_markdown, section.notes)
    for index, figure in enumerate(section.figures):
        yield f"![{_markdown(figure.caption)}](figures/{file_stem(section, index)}.svg)"
    for table in [claims_table(section.claims)] * bool(section.claims) + section.tables:
        rows = [table.headings, ["---"] * len(table.headings), *table.rows]
        yield f"**{_markdown(table.caption)}**"
        yield "\n".join("| " + " | ".join(map(_markdown, row)) + " |" for row in rows)


def _markdown(text: str) -> str:
    # A bracket is harmless unless a parenthesis follows, and intervals are full of brackets.
    return re.sub(r"[\\`*_<>|&~$#!]|\](?=[(:\[])", r"\\\g<0>", printable(text))
