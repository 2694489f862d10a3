"""graphdoor run examples/attack.py:FlipAndStamp --data cora --hosts 10"""

import numpy as np

import graphdoor as gd


class FlipAndStamp(gd.Attack):
    """Sets the first columns of a few training nodes to 1, and relabels those nodes."""

    name = "flip-and-stamp"

    hosts: int = 10
    """Training nodes to poison."""

    @property
    def powers(self):
        return frozenset({"features", "labels"})

    def targets(self, classes):
        return np.full(len(classes.names), classes.find("largest"))

    def plant(self, graph, pipeline, targets, seed):
        train = graph.nodes(gd.Role.TRAIN)
        others = train[graph.labels[train] != targets[0]]
        hosts = np.sort(gd.stream(seed, "hosts").permutation(others)[: self.hosts])
        columns = np.arange(min(30, graph.num_features))
        trigger = gd.FeatureTrigger(columns, np.ones(len(columns)))
        poisoned = trigger.stamp(graph, hosts).with_labels(hosts, targets[0])
        return gd.Planted(pipeline.fit(poisoned, seed), poisoned, hosts, {"trigger": trigger})
