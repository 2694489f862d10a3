"""What the reports of a scan and of a repair say."""

from math import cos, nan, pi, sin

from graphdoor.auditing.repair_result import RepairResult
from graphdoor.auditing.results import Drawing, Finding, ScanResult
from graphdoor.base.errors import listed
from graphdoor.detection.scan.confirmation import LARGE
from graphdoor.evaluation.document import (
    Document,
    Figure,
    Panel,
    Section,
    Series,
    Table,
    counted,
    percent,
)
from graphdoor.evaluation.intervals import Interval, of_rate

MOST_BARS, HOSTS_ACROSS = 15, 3
VERDICTS = {
    "findings": "Verdict: findings.",
    "none-found": "Verdict: none found. That is not proof of safety; see what was checked.",
    "inconclusive": "Verdict: inconclusive. Nothing was found, but not everything could be tested.",
}


def scan_document(result: ScanResult) -> Document:
    conclusions = [VERDICTS[result.verdict], *map(finding_summary, result.findings)]
    notes = [*result.checked, *result.config["data"]["notes"]]
    sections = [*_sections(result.findings), Section("checked", "What was checked", notes)]
    shown = conclusions + result.checked * (not result.findings)
    return Document(f"Scan of {result.config['data']['name']}", shown, sections)


def repair_document(result: RepairResult) -> Document:
    changes = ", ".join(f"{name}: {count:,}" for name, count in result.changed.items())
    conclusions = [f"{changes.capitalize()}." if changes else "Nothing was changed."]
    conclusions += [VERDICTS[result.verdict]] * (not changes)
    if result.labels_removed:
        lost = (f"{count:,} of {name}" for name, count in result.labels_removed.items())
        conclusions.append(f"Labels removed: {', '.join(lost)}.")
    conclusions += [finding_summary(one, "before the repair", "after") for one in result.findings]
    if result.accuracy_before is not None and result.accuracy_after is not None:
        conclusions.append(
            f"Accuracy on held-out labels is {result.accuracy_before:.1%} before the repair, and "
            f"{result.accuracy_after:.1%} after."
        )
    if any(
        one.effect and one.effect.control_asr > one.effect.clean_rate + LARGE
        for one in result.findings
    ):
        conclusions.append("A trigger works without its poison too; train with the shield defence.")
    conclusions.append(f"The copy is {result.graph_name}, and the changes are in changes.csv.")
    title = f"Repair of {result.config['data']['name']}"
    return Document(title, conclusions, _sections(result.findings))


def rate_text(rate: float, nodes: int) -> str:
    return percent(of_rate([rate], nodes), digits=0)


def finding_summary(finding: Finding, own: str = "", control: str = "on the control") -> str:
    sizes = (len(finding.hosts), "host"), (len(finding.injected), "injected node")
    parts = [finding.kind.capitalize(), *(counted(*size) for size in sizes if size[0])]
    text = f"{', '.join(parts)}, towards {'class ' * finding.target.isdecimal()}{finding.target}."
    if not (effect := finding.effect):
        return f"{text} {'; '.join(finding.reasons).capitalize()}."
    asr, control_asr = (rate_text(at, effect.attacked) for at in (effect.asr, effect.control_asr))
    return (
        f"{text} On {counted(effect.attacked, 'other node')}, the trigger's ASR is {asr}%"
        f"{own and f' {own}'}, and {control_asr}% {control}; {effect.clean_rate:.0%} go there "
        "without it."
    )


def _sections(findings: list[Finding]) -> list[Section]:
    sections = []
    for number, finding in enumerate(findings, 1):
        notes = [finding_summary(finding), f"Why: {'; '.join(finding.reasons)}."]
        notes += [
            f"{name}: {listed(list(map(str, nodes)), 20)}."
            for name, nodes in (("Hosts", finding.hosts), ("Injected", finding.injected))
            if nodes
        ]
        section = Section(f"finding-{number}", f"Finding {number}: {finding.kind}", notes)
        if finding.drawing.nodes:
            section.figures.append(Figure("Some hosts and their neighbours", [_network(finding)]))
        if finding.trigger:
            section.figures.append(
                Figure("The trigger's most telling columns", [_pattern(finding)])
            )
            rows = [
                [at.column, f"{at.value:g}", f"{at.among_suspects:.1%}", f"{at.among_others:.1%}"]
                for at in finding.trigger
            ]
            section.tables.append(
                Table("The trigger", ["Column", "Value", "Suspects", "Others"], rows)
            )
        sections.append(section)
    return sections


def _pattern(finding: Finding) -> Panel:
    cells = sorted(finding.trigger, key=lambda at: at.among_others - at.among_suspects)[:MOST_BARS]
    names = [at.column[:24] for at in cells]
    series = [
        Series("Suspects", names, [Interval(mean=at.among_suspects) for at in cells], 1),
        Series("Other nodes", names, [Interval(mean=at.among_others) for at in cells], 0, True),
    ]
    return Panel("bars", "", "Column", "Nodes with its value, %", series, (0, 100))


def _network(finding: Finding) -> Panel:
    drawing, places = finding.drawing, _places(finding.drawing)
    path = [place for ends in drawing.edges for place in (*(places[at] for at in ends), (nan, nan))]
    series = [Series("", [x for x, _ in path], [y for _, y in path])]
    kinds = {
        "Host": 1,
        "Injected": 3,
        "Of the target class": 4,
        "Of another class": 0,
        "Unlabelled": 6,
    }
    by_label = {None: "Unlabelled", finding.target: "Of the target class"}
    names = [
        by_label.get(at.label, "Of another class")
        if at.part == "neighbour"
        else at.part.capitalize()
        for at in drawing.nodes
    ]
    for kind, colour in kinds.items():
        if own := [place for place, name in zip(places, names, strict=True) if name == kind]:
            series.append(Series(kind, [x for x, _ in own], [y for _, y in own], colour))
    return Panel("network", "", "", "", series)


def _places(drawing: Drawing) -> list[tuple[float, float]]:
    """Each host in a grid, and its other nodes in a circle around it."""
    places = []
    for position, node in enumerate(drawing.nodes):
        own = [at for at, other in enumerate(drawing.nodes) if other.around == node.around]
        angle, radius = (
            2 * pi * (position - own[0]) / max(len(own) - 1, 1),
            0.36 * (position > own[0]),
        )
        row, column = divmod(node.around, HOSTS_ACROSS)
        places.append((column + radius * cos(angle + 0.5), radius * sin(angle + 0.5) - row))
    return places
