# The manual. scripts/test builds it into build/manual, and `build/venv/bin/mkdocs serve` shows it.
site_name: conebeam
site_description: Fast cone-beam CT reconstruction
site_dir: build/manual
use_directory_urls: false  # The links then work when the pages are opened as files.

theme:
  name: material
  font: false  # The pages load nothing from the internet.
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: blue grey
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: blue grey

hooks:
  - scripts/mkdocs_hook.py

markdown_extensions:
  - admonition
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

# Under --strict, each of these warnings fails the build.
validation:
  absolute_links: warn
  anchors: warn
  omitted_files: warn
  unrecognized_links: warn

nav:
  - Home: index.md
  - Start here:
      - Installing: installing.md
      - Tutorial: tutorial.md
      - Gallery of artefacts: gallery.md
      - Geometry: conventions.md
  - Guides:
      - A lab scan: guides/lab-scan.md
      - A synchrotron scan: guides/synchrotron.md
      - A patient scan: guides/patient.md
      - A helical scan: guides/helical.md
      - Low dose and few views: guides/low-dose.md
      - Many scans: guides/batches.md
      - Regions, formats and figures: guides/regions.md
      - Measuring a part: guides/measuring.md
      - Python: python.md
      - Learning with PyTorch: guides/pytorch.md
      - Clusters: clusters.md
      - From RTK, ASTRA, TIGRE or TomoPy: guides/other-toolkits.md
  - Scans and files:
      - Scanners: scanners.md
      - File formats: formats.md
      - Orbits: orbits.md
      - RTK's flags and geometries: rtk.md
  - A better picture:
      - Automatic settings: auto.md
      - The viewer: viewer.md
      - Calibration: calibration.md
      - Drift and jitter: alignment.md
      - Ball phantoms: ball-phantoms.md
      - Corrections: corrections.md
      - Projectors and solvers: iterative.md
      - After reconstruction: volumes.md
  - Patients:
      - Hounsfield units and DICOM: clinical.md
      - Scatter: scatter.md
      - Metal: metal.md
      - Breathing: breathing.md
      - Rigid motion: motion.md
  - Reference:
      - Using the command: command-line.md
      - Commands and options: reference/commands.md
      - Python API: reference/python.md
      - Limits: limits.md
  - Speed and design:
      - Performance: performance.md
      - RabbitCT: rabbitct.md
      - The kernel ladder: ladder.md
      - Architecture: architecture.md
