"""Detectors by name."""

from graphdoor.detectors.base import Detector
from graphdoor.detectors.inversion import TriggerInversion
from graphdoor.detectors.monitors import ConfidenceMonitor, DegreeMonitor, EdgeClusterMonitor
from graphdoor.detectors.representations import ActivationClustering, SpectralSignatures

DETECTORS: dict[str, type[Detector]] = {
    kind.name: kind
    for kind in (
        *(SpectralSignatures, ActivationClustering, TriggerInversion),
        *(ConfidenceMonitor, DegreeMonitor, EdgeClusterMonitor),
    )
}
