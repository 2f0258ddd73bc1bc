# The 20 chronic conditions that the US Department of Health and Human Services lists (Goodman et
# al. 2013), less heart failure and diabetes, which are always studied. The codes are our own
# rendering in ICD-9 categories, since MEPS gives no more than three characters.
targets:
  hypertension: {icd9: [401, 402, 403, 404, 405]}
  coronary_artery_disease: {icd9: [410, 411, 412, 413, 414]}
  arrhythmia: {icd9: [426, 427]}
  hyperlipidaemia: {icd9: [272]}
  stroke: {icd9: [430, 431, 432, 433, 434, 435, 436, 437, 438]}
  arthritis: {icd9: [714, 715, 716, 720, 721]}
  asthma: {icd9: [493]}
  autism: {icd9: [299]}
  cancer: {icd9: [153, 154, 162, 174, 182, 185]}
  chronic_kidney_disease: {icd9: [582, 583, 585, 586, 587, 588]}
  chronic_lung_disease: {icd9: [490, 491, 492, 494, 496]}
  dementia: {icd9: [290, 294, 331]}
  depression: {icd9: [296, 311]}
  hepatitis: {icd9: ["070"]}
  hiv: {icd9: ["042"]}
  osteoporosis: {icd9: [733]}
  schizophrenia: {icd9: [295]}
  substance_abuse: {icd9: [291, 292, 303, 304, 305]}
