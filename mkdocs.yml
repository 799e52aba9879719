site_name: densewood
site_description: Predict the full distribution of an outcome from a table

theme:
  name: readthedocs
  navigation_depth: 2

nav:
  - Home: index.md
  - Guides:
      - pricing.md
      - forecasting.md
      - durations.md
      - experiments.md
      - serving.md
  - Predictions:
      - intervals.md
      - distributions.md
      - operations.md
      - checking.md
      - explaining.md
  - Data:
      - input.md
      - text.md
      - counts.md
      - censoring.md
      - joint.md
      - dependence.md
  - Models:
      - partition.md
      - presets.md
      - monotonic.md
      - classes.md
      - honest.md
      - causal.md
      - boosting.md
  - Integration:
      - polars.md
      - scikit-learn.md
      - scale.md
      - rust.md
      - saving.md
      - limits.md
      - moving.md
  - Internals:
      - method.md
      - benchmarks.md
      - interfaces.md
      - architecture.md
  - Reference:
      - reference/partition.md
      - reference/distributions.md
      - reference/honest.md
      - reference/causal.md
      - reference/boosting.md
      - reference/tools.md

exclude_docs: "*.py"

validation:
  omitted_files: warn
  anchors: warn

markdown_extensions:
  - pymdownx.snippets:
      check_paths: true
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            extensions: [docs/reference/runtime_docstrings.py]
            docstring_style: numpy
            docstring_options: { warn_missing_types: false, warn_unknown_params: false }
            docstring_section_style: list
            filters: ["!^_"]
            inherited_members: true
            show_bases: false
            show_root_heading: true
            show_source: false
