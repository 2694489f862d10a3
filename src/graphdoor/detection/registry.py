"""Detectors by name."""

from graphdoor.detection.base import Detector
from graphdoor.detection.inversion import TriggerInversion
from graphdoor.detection.monitors import ConfidenceMonitor, DegreeMonitor, EdgeClusterMonitor
from graphdoor.detection.representations import ActivationClustering, SpectralSignatures

DETECTORS: dict[str, type[Detector]] = {
    kind.name: kind
    for kind in (
        *(SpectralSignatures, ActivationClustering, TriggerInversion),
        *(ConfidenceMonitor, DegreeMonitor, EdgeClusterMonitor),
    )
}
