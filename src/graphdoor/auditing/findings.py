"""A search's decisions, in the owner's ids and names."""

import numpy as np

from graphdoor.auditing.results import Cell, Drawing, Drawn, Evidence, Finding
from graphdoor.detection.scan.calibration import PATTERN_THRESHOLD
from graphdoor.detection.scan.decisions import Decision, Standing
from graphdoor.detection.scan.search import Search
from graphdoor.graph.graph import Graph

DRAWN_HOSTS, DRAWN_NEIGHBOURS = 6, 7


def findings_of(found: Search, *standings: Standing) -> list[Finding]:
    return [_finding(found.clues.graph, decision) for decision in found.having(*standings)]


def _finding(graph: Graph, decision: Decision) -> Finding:
    group, candidate, hosts = decision.group, decision.candidate, decision.hosts
    is_other = ~np.isin(np.arange(graph.num_nodes), decision.nodes)
    return Finding(
        id=decision.id,
        kind=group.kind,
        rule=group.rule.words(graph) if group.rule else "",
        target=graph.class_names[decision.target],
        hosts=graph.ids[hosts].tolist(),
        injected=graph.ids[group.injected].tolist(),
        trigger=[
            Cell(
                column=condition.subject,
                value=float(str(np.float32(condition.value))),  # Without the digits of a float64.
                condition=condition.words,
                among_suspects=float(condition.holds[hosts].mean()),
                among_others=condition.holds[is_other].sum() / max(is_other.sum(), 1),
            )
            for condition in (group.rule.conditions(graph) if group.rule else ())
        ],
        evidence=Evidence(
            labels=round(candidate.label_evidence, 1),
            label_threshold=round(candidate.threshold, 1),
            pattern=round(candidate.pattern_evidence, 1),
            pattern_threshold=PATTERN_THRESHOLD,
        ),
        effect=decision.effect,
        reasons=[decision.reason],
        drawing=_drawing(graph, decision),
    )


def _drawing(graph: Graph, decision: Decision) -> Drawing:
    nodes, edges, names = list[Drawn](), list[tuple[int, int]](), [*graph.class_names, None]
    injected = decision.group.injected
    for around, host in enumerate(decision.hosts[:DRAWN_HOSTS]):
        linked = graph.adjacency[[host]].indices
        piece = np.intersect1d(linked, injected)
        piece = np.union1d(piece, np.intersect1d(graph.adjacency[piece].indices, injected))
        shown = np.r_[host, piece, np.setdiff1d(linked, piece)[:DRAWN_NEIGHBOURS]].astype(int)
        pairs = np.argwhere(np.triu(graph.adjacency[shown][:, shown].toarray())) + len(nodes)
        edges += [(source, target) for source, target in pairs.tolist()]
        nodes += [
            Drawn(
                id=name,
                part="host" if node == host else "injected" if node in piece else "neighbour",
                label=names[graph.labels[node]],
                around=around,
            )
            for node, name in zip(shown, graph.ids[shown].tolist(), strict=True)
        ]
    return Drawing(nodes=nodes, edges=edges)
