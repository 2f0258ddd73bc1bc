format: jb-book
root: chapters/introduction
parts:
  - caption: "Deepr: readmission"
    numbered: 1
    chapters:
      - file: chapters/01_records
      - file: chapters/02_sequencing
      - file: chapters/03_embedding
      - file: chapters/04_network
      - file: chapters/05_readmission
  - caption: "Che et al.: onset"
    numbered: 1
    chapters:
      - file: chapters/06_onset
      - file: chapters/07_early_prediction
  - caption: Inside the network
    numbered: 1
    chapters:
      - file: chapters/08_code_space
      - file: chapters/09_motifs
      - file: chapters/10_patients
  - caption: Does it hold up?
    numbered: 1
    chapters:
      - file: chapters/11_audit
      - file: chapters/12_beyond
      - file: chapters/13_public_data
      - file: chapters/14_successors
  - caption: Appendix
    chapters:
      - file: chapters/own_data
      - file: chapters/commands
      - file: chapters/settings
      - file: chapters/library
      - file: chapters/teaching
      - file: chapters/paper_map
      - file: chapters/choices
      - file: chapters/tripod
      - file: chapters/speed
      - file: chapters/glossary
      - file: chapters/bibliography
