title: The Deepr book
author: the Deepr book's authors
copyright: "2027"
only_build_toc_files: true
exclude_patterns: [".*", out, private, "**/private", dist]
bibtex_bibfiles: [chapters/references.bib]
execute:
  execute_notebooks: auto
  timeout: -1
html:
  use_multitoc_numbering: true
sphinx:
  extra_extensions: [sphinx-mathjax-offline, deeprlib.book.alt_text]
  recursive_update: true
  config:
    bibtex_reference_style: author_year
    html_copy_source: false  # the sources are executed notebooks, which are private
    html_theme_options:
      use_download_button: false
    myst_heading_anchors: 2
    nb_code_prompt_hide: Hide the solution
    nb_code_prompt_show: Show the solution
    nb_execution_raise_on_error: true
    nb_execution_show_tb: true
    nb_merge_streams: true
    nb_output_stderr: remove
