# How little can a flue-gas scrubber spend on reagents, and still keep its SO2 under the limit?
#
# fgd.csv is our own simulation, not measurements. It has the columns and the size of a published
# plant log, whose data are not public. Learn the tool with it; do not run a plant by it.
#
# Edit this file, then:  setpoint run study.yaml

name: fgd
seed: 0

data:
  path: fgd.csv
  time: time     # hourly; the last rows are the test
  inputs:
    - so2_in
    - water      # to the absorber
    - lime
    - additive   # the secondary reagent
  targets: [so2_out]
  labels:
    so2_in: Inlet SO₂
    water: Water
    lime: Lime
    additive: Additive
    so2_out: Outlet SO₂
    cost: Reagent cost
  units:
    so2_in: mg/m³
    water: m³/h
    lime: t/h
    additive: t/h
    so2_out: mg/m³
    cost: $/h
  ranges:        # what is physically possible; a spike beyond it counts as an empty cell
    so2_in: [0, 5000]
    water: [0, null]
    lime: [0, 10]
    additive: [0, null]
    so2_out: [0, 5000]

split: {test: 0.25}

model:
  kind: mlp
  hidden: [8, 8]
  trainer: genetic   # the adaptive genetic algorithm, finished by least squares
  population: 50
  epochs: 100        # generations
  members: 3
  # The published preparation, fitted on training rows. The models under `compare` share it.
  scale: min-max
  fill: median       # for the empty cells
  outliers: 6        # for the other spikes: rows this many robust standard deviations out are not fitted
  season: 24h

search: {method: none, folds: 3}

compare:             # the nine rows of the published table
  - {label: linear regression, kind: linear}
  - {label: polynomial regression, kind: polynomial, degree: 2}
  - {label: logistic regression, kind: logistic}
  - {label: nearest neighbours, kind: neighbours}
  - {label: random forest, kind: forest, trees: 50}
  - {label: ant colony as published, kind: mlp, hidden: [8, 8], trainer: ant-colony, population: 50, epochs: 100, refine: false}
  - {label: one layer by back-propagation, kind: mlp, hidden: [8], trainer: adam, epochs: 100}
  - {label: two layers by back-propagation, kind: mlp, hidden: [8, 8], trainer: adam, epochs: 100}
  - {label: two layers by genetic as published, kind: mlp, hidden: [8, 8], trainer: genetic, population: 50, epochs: 100, refine: false}

optimize:
  decisions:
    water: [40, 120]
    lime: [2, 6]
    additive: [0, 0.6]
  scenarios:         # the coal decides the inlet, so each level gets a front of its own
    so2_in: [1200, 1550, 1900]
  objectives:
    so2_out: {goal: min, weight: 0.4}
    cost:            # at prices of our own choosing
      formula: 95 * lime + 600 * additive + 2.5 * water
      goal: min
      weight: 0.6
  constraints:
    - so2_out <= 200   # the permit; the cheap end of each front stops here
  population: 150
  generations: 80
