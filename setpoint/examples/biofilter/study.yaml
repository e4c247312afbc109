# How much foul air can a biofilter take, and still remove nine tenths of its H2S?
#
# biofilter.csv is our own simulation, not measurements. It has the length and the loads of a published
# experiment, whose data are not public. Learn the tool with it; do not design a plant.
#
# Edit this file, then:  setpoint run study.yaml

name: biofilter
seed: 0

data:
  path: biofilter.csv
  time: time          # daily. With so few rows, every one is scored out of fold
  inputs:
    - flow
    - concentration
    - load
    - pressure_drop
  # These two follow from the first two. As columns of their own, they would be held still while the
  # optimiser moved the flow, which no real bed allows.
  derived:
    load: concentration * 0.00139 * flow / 0.0085   # in a bed of 8.5 L
    pressure_drop: 60 * flow + 45 * flow ** 2       # in the form of Ergun's equation
  targets:
    - removal
    - capacity
  labels:
    flow: Air flow
    concentration: Inlet H₂S
    load: H₂S load
    pressure_drop: Pressure drop
    removal: Removal
    capacity: Elimination capacity
    fan_power: Fan power
  units:
    flow: m³/h
    concentration: ppm
    load: g/(m³ h)
    pressure_drop: Pa
    removal: "%"
    capacity: g/(m³ h)
    fan_power: mW
  ranges:             # what is physically possible
    flow: [0, null]
    concentration: [0, null]
    removal: [0, 100]
    capacity: [0, null]

model:                # the published 4-4-2 network; the search below may change it
  kind: mlp
  hidden: [4]
  activation: sigmoid
  trainer: momentum
  epochs: 16000
  learning_rate: 0.1
  momentum: 0.9
  weight_decay: 0.005 # light, or the knee at the critical load is rounded off
  members: 3

search:               # every corner of four settings, and three runs at the centre
  method: factorial
  folds: 3
  centre_points: 3
  space:              # each setting's low and high level
    hidden: [4, 8]
    epochs: [1000, 16000]
    learning_rate: [0.02, 0.1]
    momentum: [0.1, 0.9]

optimize:
  decisions:
    flow: [0.45, 0.9]
  scenarios:          # the source decides how foul the air is
    concentration: [60, 70, 80]
  objectives:
    capacity: {goal: max, weight: 0.7}
    fan_power:
      formula: pressure_drop * flow / 3.6
      goal: min
      weight: 0.3
  constraints:
    - removal >= 90   # more air raises the capacity, until it presses against this
  population: 100
  generations: 40
