start: 2011-07-01
end: 2015-12-31
# Share of patients in each ten-year band of age at the start, from 0-9 upwards.
ages: [6, 6, 12, 14, 13, 15, 16, 11, 6, 1]
female: 0.55
frailty_sd: 0.55  # log scale; multiplies emergencies, relapses and deaths
deaths_at_60: 0.002  # a year, out of hospital, with no chronic condition
death_age_slope: 0.75  # log ratio for ten years
onset_years: 10  # a condition's yearly incidence is its prevalence over this
relapse_days: 35  # time constant of the extra hazard after a discharge
same_problem: 0.6  # share of relapses that take the stay's `returns_as`
transfers: 0.12  # share of episodes over two days that change hospital
tail_codes: 2.5  # mean incidental codes in an overnight stay; fewer in a day stay

# The test settings. Rates are for a year.
none: {emergencies: 0.26, deaths: 0.01}
planted: {episodes: 1.3, deaths: 0.01, carriers: 0.4, unplanned_with: 0.96, unplanned_without: 0.03}
