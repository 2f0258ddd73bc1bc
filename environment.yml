name: deepr-book
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - pip
  - pip: ["-e .[dev]"]  # pyproject.toml holds the one list of dependencies
