"""A scan's result in SARIF 2.1.0, which code-scanning services read."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

Json = dict[str, Any]
SARIF_FILE = "findings.sarif"


def as_sarif(result: Json) -> str:
    """From the content of `result.json`. Findings are errors, and groups for review warnings."""
    results = list(_results(result))
    driver = {
        "name": "graphdoor",
        "version": result["config"]["versions"]["graphdoor"],
        "rules": [{"id": name} for name in dict.fromkeys(entry["ruleId"] for entry in results)],
    }
    log = {"version": "2.1.0", "runs": [{"tool": {"driver": driver}, "results": results}]}
    return json.dumps(log, indent=2) + "\n"


def _results(result: Json) -> Iterator[Json]:
    data = Path(result["config"]["data"]["name"])
    uri = data.as_uri() if data.is_absolute() else quote(data.as_posix())
    place = {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": 1}}}
    for level, findings in (("error", result["findings"]), ("warning", result["review"])):
        for finding in findings:
            yield _entry(finding) | {"level": level, "locations": [place]}
    for finding in result["left_alone"]:
        suppressed = {"level": "note", "suppressions": [{"kind": "external"}]}
        yield _entry(finding) | suppressed | {"locations": [place]}
    if result["untested"]:
        message = _message(f"The labels could not be tested, since {result['untested']}.")
        yield {"ruleId": "untested", "level": "warning", "message": message, "locations": [place]}


def _entry(finding: Json) -> Json:
    rule = f": {finding['rule']}" * bool(finding["rule"])
    text = f"{finding['kind'].capitalize()} towards {finding['target']}{rule}. "
    return {
        "ruleId": finding["kind"].replace(" ", "-"),
        "message": _message(f"{text}Why: {'; '.join(finding['reasons'])}. Id: {finding['id']}."),
        "partialFingerprints": {"graphdoor/v1": finding["id"]},
        "properties": {name: finding[name] for name in ("hosts", "injected", "evidence", "effect")},
    }


def _message(text: str) -> dict[str, str]:
    """In SARIF's plain text, square brackets make a link and braces a placeholder."""
    escapes = {"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"}
    return {"text": text.translate(str.maketrans(escapes))}
