"""What the report of a cleaned model says."""

from graphdoor.auditing.model_repair_result import ModelRepairResult
from graphdoor.evaluation.document import Document, Section, Table, counted
from graphdoor.evaluation.export import MODEL_FILE
from graphdoor.report.scans import rate_text

NOTABLE_LOSS = 0.05


def model_repair_document(result: ModelRepairResult) -> Document:
    before, after, sizes = result.before, result.after, result.held_out
    conclusions = [
        f"The cleaned weights are in {MODEL_FILE}. They were trained afresh on your graph, and "
        f"give the same class as the old ones for {result.agreement:.1%} of its nodes."
    ]
    if before.accuracy is not None and after.accuracy is not None:
        conclusions.append(
            f"Accuracy on {counted(sum(sizes.values()), 'held-out label')} is "
            f"{before.accuracy:.1%} before, and {after.accuracy:.1%} after."
        )
        if after.accuracy < before.accuracy - NOTABLE_LOSS:
            conclusions.append(
                "That is a large loss. Either the old model was trained on these labels, or the "
                "new one needs a larger graph with more labels."
            )
    recalls = [
        f"{name} {old:.0%} to {after.recall[name]:.0%}" for name, old in before.recall.items()
    ]
    conclusions += [f"Recall by class: {', '.join(recalls)}."] * bool(recalls) + result.notes
    conclusions += [
        f"The new model misses more of the protected class {name}; check it before you serve it."
        for name in result.protected
        if after.recall.get(name, 0) < before.recall.get(name, 0) - NOTABLE_LOSS
    ]
    rows = [
        [name, f"{size:,}", *(rate_text(model.recall[name], size) for model in (before, after))]
        for name, size in sizes.items()
        if size
    ]
    table = Table("Recall, % [95% interval]", ["Class", "Labels", "Before", "After"], rows)
    section = Section("recall", "Recall on held-out labels", result.config["data"]["notes"])
    section.tables.append(table)
    return Document(f"Model cleaned on {result.config['data']['name']}", conclusions, [section])
