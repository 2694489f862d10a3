site_name: graphdoor
theme:
  name: readthedocs
  highlightjs: false
nav:
  - index.md
  - For owners: [deploying.md, auditing.md, vendor-model.md, audit.md, repair-output.md, own-graph.md, in-memory.md, own-code.md]
  - For researchers: [results.md, krait.md, percba.md, methods.md, own-method.md, leaderboard.md, reproduction.md, sweeps.md]
  - Reference: [data.md, python.md, api.md, performance.md, development.md]
hooks: [docs/methods_hook.py]
exclude_docs: "*.py*"
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            filters: ["!^_", "!^PAPER$", "!^WRITER$", "!^model_config$"]
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
