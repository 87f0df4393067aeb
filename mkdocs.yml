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
nav:
  - index.md
  - evaluate.md
  - input.md
  - tasks.md
  - imaging.md
  - comparing.md
  - subgroups.md
  - monitoring.md
  - honest-estimates.md
  - scaling.md
  - reports.md
  - command-line.md
  - scikit-learn.md
  - metrics.md
  - intervals.md
  - coverage.md
  - performance.md
  - architecture.md
