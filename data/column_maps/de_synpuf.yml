# Inpatient claims of CMS's DE-SynPUF. Its outpatient claims have the same code columns.
columns:
  patient_id: DESYNPUF_ID
  admission_id: CLM_ID
  admitted: CLM_ADMSN_DT
  discharged: NCH_BENE_DSCHRG_DT
  # Procedure columns 2 to 6 hold diagnoses: their commonest values are 4019, 2724 and 25000.
  diagnoses: [ICD9_DGNS_CD_1..10, ICD9_PRCDR_CD_2..6]
  procedures: [ICD9_PRCDR_CD_1]
