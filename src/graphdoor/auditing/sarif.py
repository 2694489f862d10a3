"""A scan's result in SARIF 2.1.0, which code-scanning services read."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

if TYPE_CHECKING:
    from graphdoor.auditing.results import Finding, ScanResult

SARIF_FILE = "findings.sarif"


def as_sarif(result: "ScanResult") -> str:
    """Findings are errors, groups for review are warnings, and those left alone are suppressed."""
    results = list(_results(result))
    driver = {
        "name": "graphdoor",
        "version": result.config["versions"]["graphdoor"],
        "rules": [{"id": name} for name in dict.fromkeys(entry["ruleId"] for entry in results)],
    }
    log = {"version": "2.1.0", "runs": [{"tool": {"driver": driver}, "results": results}]}
    return json.dumps(log, indent=2) + "\n"


def _results(result: "ScanResult") -> Iterator[dict[str, Any]]:
    data = Path(result.config["data"]["name"])
    uri = data.as_uri() if data.is_absolute() else quote(data.as_posix())
    place = {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": 1}}}
    for level, findings in (("error", result.findings), ("warning", result.review)):
        for finding in findings:
            yield _entry(finding) | {"level": level, "locations": [place]}
    for finding in result.left_alone:
        suppressed = {"level": "note", "suppressions": [{"kind": "external"}]}
        yield _entry(finding) | suppressed | {"locations": [place]}
    if result.untested:
        message = _message(f"The labels could not be tested, since {result.untested}.")
        yield {"ruleId": "untested", "level": "warning", "message": message, "locations": [place]}


def _entry(finding: "Finding") -> dict[str, Any]:
    rule = f": {finding.rule}" * bool(finding.rule)
    text = f"{finding.kind.capitalize()} towards {finding.target}{rule}. "
    return {
        "ruleId": finding.kind.replace(" ", "-"),
        "message": _message(f"{text}Why: {'; '.join(finding.reasons)}. Id: {finding.id}."),
        "partialFingerprints": {"graphdoor/v1": finding.id},
        "properties": finding.model_dump(include={"hosts", "injected", "evidence", "effect"}),
    }


def _message(text: str) -> dict[str, str]:
    """In SARIF's plain text, square brackets make a link and braces a placeholder."""
    escapes = {"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"}
    return {"text": text.translate(str.maketrans(escapes))}
