"""What the reports of a scan and of a repair say."""

from math import cos, nan, pi, sin

from graphdoor.auditing.repair_result import RepairResult
from graphdoor.auditing.results import Drawing, Finding, ScanResult
from graphdoor.base.errors import listed
from graphdoor.detection.scan.reference import LARGE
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
COLOURS = {
    "Host": 1,
    "Injected": 3,
    "Of the target class": 4,
    "Of another class": 0,
    "Unlabelled": 6,
}
VERDICTS = {
    "findings": "Verdict: findings.",
    "none-found": "Verdict: none found. That is not proof of safety; see what was checked.",
    "inconclusive": "Verdict: inconclusive. Nothing is sure, but a person must look.",
}


def scan_document(result: ScanResult) -> Document:
    conclusions = [VERDICTS[result.verdict], *map(finding_summary, result.findings)]
    conclusions += _review_lines(result.review)
    conclusions += [f"Left alone: {_with_reasons(finding)}" for finding in result.left_alone]
    if result.untested:
        conclusions.append(f"The labels could not be tested, since {result.untested}.")
    notes = [*result.checked, *result.config["data"]["notes"]]
    sections = [
        *_sections(result.findings, "Finding"),
        *_sections(result.review, "Review"),
        *_sections(result.left_alone, "Left alone"),
        Section("checked", "What was checked", notes),
    ]
    shown = conclusions + result.checked * (not result.findings)
    return Document(f"Scan of {result.config['data']['name']}", shown, sections)


def repair_document(result: RepairResult) -> Document:
    changes = ", ".join(f"{name}: {count:,}" for name, count in result.changed.items())
    conclusions = [f"{changes.capitalize()}." if changes else "Nothing was changed."]
    conclusions += [VERDICTS[result.verdict]] * (not changes)
    if result.labels_removed:
        lost = (f"{count:,} of {name}" for name, count in result.labels_removed.items())
        conclusions.append(f"Labels removed: {', '.join(lost)}.")
    conclusions += [
        finding_summary(finding, "before the repair", "after") for finding in result.findings
    ]
    conclusions += _review_lines(result.review)
    if result.accuracy_before is not None and result.accuracy_after is not None:
        conclusions.append(
            f"Accuracy on held-out labels is {result.accuracy_before:.1%} before the repair, and "
            f"{result.accuracy_after:.1%} after."
        )
    effects = [finding.effect for finding in result.findings if finding.effect]
    if any(effect.control_asr > effect.clean_rate + LARGE for effect in effects):
        conclusions.append("A trigger works without its poison too; train with the shield defence.")
    conclusions.append(f"The copy is {result.graph_name}, and the changes are in changes.csv.")
    title = f"Repair of {result.config['data']['name']}"
    sections = [*_sections(result.findings, "Finding"), *_sections(result.review, "Review")]
    return Document(title, conclusions, sections)


def rate_text(rate: float, nodes: int) -> str:
    return percent(of_rate([rate], nodes), digits=0)


def finding_summary(finding: Finding, before: str = "", control: str = "on the control") -> str:
    """One paragraph. `before` and `control` say which models the two rates are from."""
    if not (effect := finding.effect):
        return _with_reasons(finding)
    rates = effect.asr, effect.control_asr
    asr, control_asr = (rate_text(rate, effect.attacked) for rate in rates)
    return (
        f"{_description(finding)} On {counted(effect.attacked, 'other node')}, the trigger's ASR "
        f"is {asr}%{before and f' {before}'}, and {control_asr}% {control}; "
        f"{effect.clean_rate:.0%} go there without it."
    )


def _description(finding: Finding) -> str:
    sizes = (len(finding.hosts), "host"), (len(finding.injected), "injected node")
    parts = [finding.kind.capitalize(), *(counted(*size) for size in sizes if size[0])]
    text = f"{', '.join(parts)}, towards {'class ' * finding.target.isdecimal()}{finding.target}"
    text += f" (id {finding.id})" * bool(finding.id) + f": {finding.rule}" * bool(finding.rule)
    if not (evidence := finding.evidence):
        return f"{text}."
    kinds = (
        (evidence.labels, "against the labels", evidence.label_threshold),
        (evidence.pattern, "from the pattern", evidence.pattern_threshold),
    )
    amounts = (
        f"{nats:,.0f} nats {kind} (threshold {bar:.0f})" for nats, kind, bar in kinds if nats > 0
    )
    return f"{text}. Evidence: {', and '.join(amounts)}."


def _with_reasons(finding: Finding) -> str:
    return f"{_description(finding)} Why: {'; '.join(finding.reasons)}."


def _review_lines(review: list[Finding]) -> list[str]:
    advice = (
        "Nothing acts on a group for review. If it is honest, put its id in a file for --accept, "
        "or name its class with --protect. If an attacker may aim at the rare class, use "
        "--protect none."
    )
    return [f"For review: {_with_reasons(finding)}" for finding in review] + [advice] * bool(review)


def _sections(findings: list[Finding], heading: str) -> list[Section]:
    sections = []
    for number, finding in enumerate(findings, 1):
        notes = [finding_summary(finding)]
        notes += [f"Why: {'; '.join(finding.reasons)}."] * bool(finding.effect)
        notes += [
            f"{name}: {listed(list(map(str, nodes)), 20)}."
            for name, nodes in (("Hosts", finding.hosts), ("Injected", finding.injected))
            if nodes
        ]
        stem = f"{heading.lower().replace(' ', '-')}-{number}"
        section = Section(stem, f"{heading} {number}: {finding.kind}", notes)
        if finding.drawing.nodes:
            section.figures.append(Figure("Some hosts and their neighbours", [_network(finding)]))
        if len(finding.trigger) > 1:
            section.figures.append(Figure("The most telling conditions", [_pattern(finding)]))
        if finding.trigger:
            rows = [
                [
                    cell.condition or f"{cell.column} is about {cell.value:g}",
                    f"{cell.among_suspects:.1%}",
                    f"{cell.among_others:.1%}",
                ]
                for cell in finding.trigger
            ]
            section.tables.append(Table("The rule", ["Condition", "Hosts", "Others"], rows))
        sections.append(section)
    return sections


def _pattern(finding: Finding) -> Panel:
    cells = sorted(finding.trigger, key=lambda cell: cell.among_others - cell.among_suspects)[
        :MOST_BARS
    ]
    names = [cell.column[:24] for cell in cells]
    series = [
        Series("Hosts", names, [Interval(mean=cell.among_suspects) for cell in cells], 1),
        Series("Other nodes", names, [Interval(mean=cell.among_others) for cell in cells], 0, True),
    ]
    return Panel("bars", "", "Condition on", "Nodes that meet it, %", series, (0, 100))


def _network(finding: Finding) -> Panel:
    drawing, places = finding.drawing, _places(finding.drawing)
    path = [
        place
        for first, second in drawing.edges
        for place in (places[first], places[second], (nan, nan))
    ]
    series = [Series("", [x for x, _ in path], [y for _, y in path])]
    by_label = {None: "Unlabelled", finding.target: "Of the target class"}
    kinds = [
        by_label.get(node.label, "Of another class")
        if node.part == "neighbour"
        else node.part.capitalize()
        for node in drawing.nodes
    ]
    for name, colour in COLOURS.items():
        if points := [place for place, kind in zip(places, kinds, strict=True) if kind == name]:
            series.append(Series(name, [x for x, _ in points], [y for _, y in points], colour))
    return Panel("network", "", "", "", series)


def _places(drawing: Drawing) -> list[tuple[float, float]]:
    """Each host in a grid, and its other nodes in a circle around it."""
    places = []
    for position, node in enumerate(drawing.nodes):
        circle = [index for index, other in enumerate(drawing.nodes) if other.around == node.around]
        angle = 2 * pi * (position - circle[0]) / max(len(circle) - 1, 1)
        radius = 0.36 * (position > circle[0])
        row, column = divmod(node.around, HOSTS_ACROSS)
        places.append((column + radius * cos(angle + 0.5), radius * sin(angle + 0.5) - row))
    return places
