site_name: structseq
strict: true
use_directory_urls: false
exclude_docs: "*.py"
validation:
  omitted_files: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false
  navigation_depth: 2
extra_css: [style.css]

nav:
  - Start here: index.md
  - Guides:
      - spans.md
      - lists.md
      - labelling.md
      - redaction.md
      - fields.md
      - your-data.md
      - crfsuite.md
      - encoders.md
      - distilling.md
      - layers.md
      - event-logs.md
      - log-files.md
      - pipelines.md
      - large-corpora.md
      - training.md
      - label-features.md
      - uncertainty.md
      - experiments.md
      - own-model.md
      - reproducing.md
  - Explanations:
      - terms.md
      - models.md
      - prediction.md
      - text.md
      - results.md
      - performance.md
      - platforms.md
      - architecture.md
  - Reference:
      - formats.md
      - annotations.md
      - reference/index.md
      - reference/chains.md
      - reference/taggers.md
      - reference/predictors.md
      - reference/features.md
      - reference/formats.md
      - reference/metrics.md
      - reference/datasets.md
      - reference/experiment.md
      - reference/layers.md
      - reference/compat.md

hooks: [docs/equations.py]

markdown_extensions:
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences
  - pymdownx.arithmatex: {generic: true}
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            allow_inspection: false  # it would import kernels that this processor may lack
            docstring_options: {warnings: false}  # one entry may describe several arguments
            docstring_section_style: list
            filters: ["!^_"]
            inherited_members: true
            members_order: __all__
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
