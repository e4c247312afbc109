# How hot, and at what pressure, should a column run to dry acetic acid with the least steam?
#
# solvent-tower.csv is our own simulation, not measurements. It has the columns and the size of a published
# study, whose data are not public. Learn the tool with it; do not run a plant by it.
#
# Edit this file, then:  setpoint run study.yaml

name: solvent-tower
seed: 0

data:
  path: solvent-tower.csv
  time: time        # one laboratory sample a shift. With so few rows, every one is scored out of fold
  inputs:
    - conductance   # rises with the feed's water
    - temperature   # on the control tray
    - pressure
  targets: [acid]
  labels:
    conductance: Feed conductance
    temperature: Tray temperature
    pressure: Pressure
    acid: Acid in the bottoms
    steam: Steam
    throughput: Throughput
  units:
    conductance: mS/cm
    temperature: °C
    pressure: kPa
    acid: wt%
    steam: t/t feed
    throughput: "% of design"
  ranges:           # what is physically possible
    conductance: [0, 10]
    temperature: [0, 200]
    pressure: [0, 400]
    acid: [0, 100]

model:
  kind: rbf         # Gaussian nodes, added one at a time
  trainer: immune   # the fuzzy immune algorithm places each; least squares finishes
  nodes: 12         # the most
  population: 50
  epochs: 30        # generations for each node
  members: 3

search: {method: none, folds: 3}

compare:            # the three rows of the published table
  - {label: immune as published, kind: rbf, trainer: immune, nodes: 12, population: 50, epochs: 30, refine: false}
  - {label: orthogonal least squares, kind: rbf, trainer: ols, nodes: 12}
  - {label: k-means centres, kind: rbf, trainer: k-means, nodes: 12}

optimize:
  decisions:
    temperature: [108, 116]
    pressure: [105, 125]
  scenarios:        # the reactor upstream decides how wet the feed is
    conductance: [1.0, 1.4]
  objectives:       # the two formulas are rules of thumb of our own
    acid: {goal: max, weight: 0.3}
    steam:
      formula: 1.2 + 0.06 * (temperature - 108)
      goal: min
      weight: 0.4
    throughput:     # denser vapour floods the trays later
      formula: 100 * sqrt(pressure / 115)
      goal: max
      weight: 0.3
  constraints:
    - acid >= 92    # what the reactor needs back; less steam and more throughput both press against it
  population: 150
  generations: 80
