"""Fills the API reference with the registry's methods, each with all of its settings."""

from graphdoor import registry


def on_page_markdown(markdown, **_):
    for kind, entries in registry.METHODS.items():
        blocks = []
        for entry in entries.values():
            settings = [name for name in entry.load().model_fields if name != "defenses"]
            members = settings + ["split", "fit"] * (kind == "victim")
            options = f"{{inherited_members: true, members: {members}}}"
            blocks.append(f"::: graphdoor.{entry.path}\n    options: {options}")
        markdown = markdown.replace(f"<!-- every {kind} -->", "\n".join(blocks))
    return markdown
