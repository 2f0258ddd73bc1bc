data_end: 2020-12-31
columns:
  patient_id: MRN
  admission_id: Encounter
  admitted: Admit date
  discharged: Discharge date
  diagnoses: dx*
  procedures: px1..px2
  unplanned: Admission type
  unplanned_values: [Emergency, Urgent]
  planned_values: [Elective]
  transfer: Admission source
  transfer_values: [Other hospital]
  died: Disposition
  died_values: [Died]
  birth: Date of birth
  sex: Sex
