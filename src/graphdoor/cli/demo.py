"""The command `graphdoor demo`."""

import graphdoor as gd


def demo() -> None:
    """Run both attacks on a synthetic graph, offline. It saves no results.

    Example: graphdoor demo
    """
    graph = gd.synthetic()
    for attack, victim in ((gd.PerCBA(), gd.SemiSupervised()), (gd.Krait(), gd.PromptTuning())):
        with gd.progress_bars():
            result = gd.run(attack, victim, graph)
        gd.show(result)
        print()
    print("Next, on a real graph: graphdoor run percba --data cora")
    print("Or on your own: graphdoor scan FOLDER")
