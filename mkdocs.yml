site_name: fastmedeval
theme:
  name: readthedocs
  highlightjs: false
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            force_inspection: true  # the shared options join the signatures at run time
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: {warnings: false}
            filters: ["!^_", "!^(averages_labels|brief|drawn_models|is_overall|reference_of|saved_notes|sections|title|versus|would_list_rows)$"]
            heading_level: 3
            inherited_members: true
            members_order: alphabetical
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - tutorial.md
  - screening.md
  - evaluate.md
  - input.md
  - tasks.md
  - survival.md
  - imaging.md
  - challenges.md
  - comparing.md
  - pathways.md
  - sample-size.md
  - subgroups.md
  - monitoring.md
  - honest-estimates.md
  - training.md
  - scaling.md
  - reports.md
  - command-line.md
  - scikit-learn.md
  - api.md
  - metrics.md
  - intervals.md
  - coverage.md
  - performance.md
  - architecture.md
