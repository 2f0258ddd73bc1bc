# Discharges from Chile's public hospitals, in FONASA's open file Grupos Relacionados por el Diagnóstico.
date_order: dmy
columns:
  patient_id: CIP_ENCRIPTADO
  admitted: FECHA_INGRESO
  discharged: FECHAALTA
  diagnoses: DIAGNOSTICO*
  diagnosis_system: icd10
  procedures: PROCEDIMIENTO*
  procedure_system: icd9
  unplanned: TIPO_INGRESO
  unplanned_values: [URGENCIA]
  planned_values: [PROGRAMADA]
  transfer_out: TIPOALTA
  transfer_out_values: [DERIVACIÓN*]
  died: TIPOALTA
  died_values: [FALLECIDO]
  age: EDAD
  sex: SEXO
  female_values: [MUJER]
  male_values: [HOMBRE]
