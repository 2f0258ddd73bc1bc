start: 2011-01-01
end: 2015-01-01
ages: [0, 0, 0, 0, 6, 18, 34, 27, 13, 2]  # shares by decade of age at the start
female: 0.55
frailty_sd: 0.5  # of its logarithm
onset_years: 25  # a condition's prevalence over this is its yearly rate of onset
deaths_at_60: 0.004  # a year, with no condition
death_age_slope: 0.7

visits: 4.5  # a year, before scaling by sickness and before those that states add
use_sd: 0.65  # of the logarithm of a person's habit of seeking care
outpatient: 0.2  # share of the visits that are not emergencies
tail_codes: 0.35  # incidental diagnoses a visit

# Rates are yearly. `rate` is that of entering the first hidden stage, for a woman of 60 with no
# risk factor. From each hidden stage, `on` leads to the next (from the last, to diagnosis), and
# `back` to health. `frailty` is a power, and `emergency` the share diagnosed in an emergency.
targets:
  heart_failure:
    rate: 0.015
    age_slope: 0.5
    male: 1.25
    frailty: 1
    raised_by: {hypertension: 1.7, coronary: 2.5, fibrillation: 2, diabetes: 1.7, kidney: 1.6,
                obesity: 1.5, smoking: 1.3, copd: 1.3, alcohol: 1.3}
    "on": [1, 2, 4]
    back: [0.5, 0.5, 0.4]
    first_code: 4280|4289|42830|42820|42831|42821|4281
    emergency: 0.4
  diabetes:
    rate: 0.036
    age_slope: 0.05
    male: 1.2
    frailty: 0.5
    raised_by: {obesity: 3, hypertension: 1.6, lipids: 1.5, smoking: 1.3, sleep_apnoea: 1.3,
                psychosis: 1.7, kidney: 1.2}
    "on": [0.7, 1.5, 4]
    back: [0.4, 0.4, 0.3]
    first_code: 25000|25002
    emergency: 0.06

none: {onsets: 0.025, deaths: 0.02}
