"""Writing a report from stored results."""

import re
from base64 import b64encode
from pathlib import Path
from typing import get_args

from jinja2 import Environment, PackageLoader, StrictUndefined

from graphdoor.base.errors import GraphdoorError, as_path
from graphdoor.base.files import write_atomically
from graphdoor.evaluation.document import Document, Judgement
from graphdoor.evaluation.folders import PLAN_FILE, RESULT_FILE, read_stored
from graphdoor.evaluation.result import StoredResult
from graphdoor.evaluation.sweeps.store import Store
from graphdoor.papers.reproduce import reproduction_document
from graphdoor.report.contents import AnyResult, document_of, sweep_document
from graphdoor.report.markup import as_csv, as_latex, as_markdown, claims_table, file_stem

PAGE = "report.html"


def write_report(folder: str | Path) -> Document:
    """Rebuild the report of any command in its folder, without training.

    It writes `report.html`, `report.md`, `tables/` (CSV, LaTeX) and `figures/` (SVG, PDF).
    """
    folder = as_path(folder, "folder")
    document, files, images = _read(folder), dict[str, bytes | str](), {}
    for section in document.sections:
        tables = {file_stem(section, index): table for index, table in enumerate(section.tables)}
        tables |= {f"{section.name}-claims": claims_table(section.claims)} if section.claims else {}
        for stem, table in tables.items():
            files |= {f"tables/{stem}.csv": as_csv(table), f"tables/{stem}.tex": as_latex(table)}
        for index, figure in enumerate(section.figures):
            from graphdoor.report.figures import draw  # Matplotlib takes half a second to import.

            stem, drawn = file_stem(section, index), draw(figure)
            files |= {f"figures/{stem}.{kind}": content for kind, content in drawn.items()}
            images[stem] = b64encode(drawn["svg"]).decode()
    files |= {"report.md": as_markdown(document), PAGE: _as_html(document, images)}
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        write_atomically(folder / name, content)
    return document


def _read(folder: Path) -> Document:
    if (folder / RESULT_FILE).exists():
        stored = read_stored(AnyResult, folder / RESULT_FILE, "result", "graphdoor")
        try:
            return document_of(stored.root)
        except (LookupError, TypeError, ValueError) as error:
            raise GraphdoorError(f"{folder / RESULT_FILE} is damaged; copy it again.") from error
    if not (folder / PLAN_FILE).exists():
        raise GraphdoorError(
            f"{folder} has no {RESULT_FILE} or {PLAN_FILE}; name a folder that graphdoor wrote."
        )
    store = Store(folder)
    return sweep_document(store) if store.plan().kind == "sweep" else reproduction_document(store)


def as_html(result: StoredResult) -> str:
    """Render the conclusions and tables as a notebook shows them."""
    return _as_html(document_of(result), {}, "notebook.html")


def _as_html(document: Document, images: dict[str, str], template: str = PAGE) -> str:
    loader = PackageLoader("graphdoor.report")
    jinja = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    helpers = {"claims_table": claims_table, "file_stem": file_stem, "lead": _lead}
    page = jinja.get_template(template, globals=helpers)
    return page.render(document=document, images=images, judgements=get_args(Judgement))


def _lead(line: str) -> str:
    """Return the verdict, question or risk with which a conclusion starts, if any."""
    match = re.match(r"Verdict: [\w ]+\.|Risk \d+:|[\w ]+\?", line)
    return match[0] if match else ""
