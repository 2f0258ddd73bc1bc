name: deepr-book
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.14
  - gensim  # PyPI has no build of it for this Python
  - pip
  - pip: ["-e .[dev]"]  # pyproject.toml lists the other dependencies
