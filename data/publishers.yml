# What `deepr fetch` downloads. Each of `archives` takes the place of {} in `address`, which is a
# ZIP file, and in `files`, which are taken from it. The addresses are untested.

meps:
  title: Medical Expenditure Panel Survey, 2005 to 2015
  page: https://meps.ahrq.gov/mepsweb/data_stats/download_data_files.jsp
  terms: >-
    By using the files you accept AHRQ's data use agreement. Use them only for statistical
    reporting and analysis. Do not try to identify anyone, or link them to identifiable records.
    The whole agreement is at https://meps.ahrq.gov/data_stats/data_use.jsp
  credit: Agency for Healthcare Research and Quality (AHRQ), Medical Expenditure Panel Survey.
  # The pattern and the names are AHRQ's, from github.com/HHS-AHRQ/MEPS.
  address: https://meps.ahrq.gov/mepsweb/data_files/pufs/{}ssp.zip
  files: ["{}.ssp"]
  # A line is a year: four kinds of event, conditions, people and, from 2013, the links.
  archives: [
    h94d, h94e, h94f, h94g, h96, h97,
    h102d, h102e, h102f, h102g, h104, h105,
    h110d, h110e, h110f, h110g, h112, h113,
    h118d, h118e, h118f, h118g, h120, h121,
    h126d, h126e, h126f, h126g, h128, h129,
    h135d, h135e, h135f, h135g, h137, h138,
    h144d, h144e, h144f, h144g, h146, h147,
    h152d, h152e, h152f, h152g, h154, h155,
    h160d, h160e, h160f, h160g, h162, h163, h160if1,
    h168d, h168e, h168f, h168g, h170, h171, h168if1,
    h178d, h178e, h178f, h178g, h180, h181, h178if1,
  ]

uci-diabetes-130:
  title: Diabetes 130-US Hospitals for Years 1999-2008
  page: https://archive.ics.uci.edu/dataset/296/diabetes+130-us+hospitals+for+years+1999-2008
  terms: Creative Commons Attribution 4.0 (CC BY 4.0). Give credit when you share or adapt it.
  credit: >-
    Clore, Cios, DeShazo and Strack (2014), UCI Machine Learning Repository, doi:10.24432/C5230J.
  # As other projects quote it from the page above.
  address: https://archive.ics.uci.edu/static/public/296/{}.zip
  files: [diabetic_data.csv, IDS_mapping.csv]
  archives: [diabetes+130-us+hospitals+for+years+1999-2008]

de-synpuf:
  title: 2008-2010 Data Entrepreneurs' Synthetic Public Use File (DE-SynPUF), sample 1
  page: https://www.cms.gov/data-research/statistics-trends-and-reports/medicare-claims-synthetic-public-use-files/cms-2008-2010-data-entrepreneurs-synthetic-public-use-file-de-synpuf
  terms: Public domain. The claims are synthetic, and CMS warns that they support little inference.
  credit: Centers for Medicare & Medicaid Services (CMS).
  # As other projects quote it from CMS's page for sample 1.
  address: https://www.cms.gov/research-statistics-data-and-systems/downloadable-public-use-files/synpufs/downloads/{}.zip
  files: ["{}.csv"]
  archives:
    - de1_0_2008_to_2010_inpatient_claims_sample_1
    - de1_0_2008_beneficiary_summary_file_sample_1
    - de1_0_2009_beneficiary_summary_file_sample_1

mimic-iv-demo:
  title: MIMIC-IV Clinical Database Demo, version 2.2
  page: https://physionet.org/content/mimic-iv-demo/2.2/
  terms: &odbl >-
    Open Data Commons Open Database License 1.0 (ODbL), which is in LICENSE.txt. Give credit, and
    share any adapted database under the same licence.
  credit: >-
    Johnson, Bulgarelli, Pollard, Horng, Celi and Mark (2023), PhysioNet, doi:10.13026/dp1f-ex47.
    PhysioNet also asks you to cite Goldberger and others (2000), Circulation 101(23), e215-e220.
  # The pattern is from the source of PhysioNet's site.
  address: https://physionet.org/content/{}/get-zip/2.2/
  files:
    - LICENSE.txt
    - hosp/admissions.csv.gz
    - hosp/d_icd_diagnoses.csv.gz
    - hosp/d_icd_procedures.csv.gz
    - hosp/diagnoses_icd.csv.gz
    - hosp/patients.csv.gz
    - hosp/prescriptions.csv.gz
    - hosp/procedures_icd.csv.gz
  archives: [mimic-iv-demo]

mimic-iii-demo:
  title: MIMIC-III Clinical Database Demo, version 1.4
  page: https://physionet.org/content/mimiciii-demo/1.4/
  terms: *odbl
  credit: >-
    Johnson, Pollard and Mark (2019), PhysioNet, doi:10.13026/C2HM2Q.
    PhysioNet also asks you to cite Goldberger and others (2000), Circulation 101(23), e215-e220.
  address: https://physionet.org/content/{}/get-zip/1.4/
  files:
    - LICENSE.txt
    - ADMISSIONS.csv
    - D_ICD_DIAGNOSES.csv
    - D_ICD_PROCEDURES.csv
    - DIAGNOSES_ICD.csv
    - PATIENTS.csv
    - PRESCRIPTIONS.csv
    - PROCEDURES_ICD.csv
  archives: [mimiciii-demo]
