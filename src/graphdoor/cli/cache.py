"""The command `graphdoor cache`."""

from cyclopts import App

app = App(name="cache", help="Inspect or clear the cache.\n\nExample: graphdoor cache clear")


@app.default
@app.command
def show() -> None:
    """Show where the cache is, and what it holds.

    Example: graphdoor cache show
    """
    from graphdoor.base import cache

    entries = cache.entries()
    print(f"{cache.folder()}: {len(entries)} entries")
    for kind in sorted({entry.kind for entry in entries}):
        sizes = [entry.size for entry in entries if entry.kind == kind]
        print(f"  {kind:12}{len(sizes):6}{sum(sizes) / 1e6:10.1f} MB")


@app.command
def clear() -> None:
    """Remove all that was computed and kept. Downloaded data sets stay.

    Example: graphdoor cache clear
    """
    from graphdoor.base import cache

    removed = cache.clear()
    print(f"Removed {len(removed)} entries, {sum(entry.size for entry in removed) / 1e6:.1f} MB.")
