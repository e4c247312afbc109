# How much efficiency does a boiler give up for each further megawatt, within the limits of its steel?
#
# boiler.csv is our own simulation, not measurements. It has the inputs of a published study, whose
# data are not public. Learn the tool with it; do not run a plant by it.
#
# Edit this file, then:  setpoint run study.yaml

name: boiler
seed: 0

data:
  path: boiler.csv
  time: time             # every minute; the last rows are the test
  inputs:
    - fuel
    - valve              # the turbine's; how far it is open
    - feed_water
  targets:
    - power
    - pressure
    - steam_temperature  # at the separator's outlet
    - steam_flow
    - flue_temperature
  derived:               # efficiency by the loss method, all in % of the fuel's heat
    flue_gas_loss: 0.052 * (flue_temperature - 25)
    unburnt_loss: 0.6 + 0.9 * ((fuel - 220) / 100) ** 2
    casing_loss: 125 / fuel
    efficiency: 100 - flue_gas_loss - unburnt_loss - casing_loss
  labels:
    fuel: Coal flow
    valve: Governor valve
    feed_water: Feed water
    power: Power
    pressure: Steam pressure
    steam_temperature: Steam temperature
    steam_flow: Steam flow
    flue_temperature: Flue gas temperature
    flue_gas_loss: Flue gas loss
    unburnt_loss: Unburnt loss
    casing_loss: Casing loss
    efficiency: Efficiency
  units:
    fuel: t/h
    valve: "%"
    feed_water: t/h
    power: MW
    pressure: MPa
    steam_temperature: °C
    steam_flow: t/h
    flue_temperature: °C
    flue_gas_loss: "%"
    unburnt_loss: "%"
    casing_loss: "%"
    efficiency: "%"
  ranges:                # what is physically possible
    fuel: [0, 500]
    valve: [0, 100]
    feed_water: [0, 4000]
    power: [0, 1200]
    pressure: [0, 45]
    steam_temperature: [0, 700]
    steam_flow: [0, 4000]
    flue_temperature: [0, 400]

model:
  kind: narx             # judged in free run: it sees the inputs, and never a measured output
  hidden: [6]
  lags: 2                # leave these three out to have them found from the data
  output_lags: 1
  dead_time: 1
  trainer: firefly       # finished by least squares
  population: 20
  epochs: 40             # generations
  members: 3

search: {method: none, folds: 3}

compare:                 # the two published rivals, on the same network and for about the same time
  - {label: firefly as published, kind: narx, hidden: [6], lags: 2, output_lags: 1, dead_time: 1,
     trainer: firefly, population: 20, epochs: 200, refine: false}
  - {label: back-propagation with momentum, kind: narx, hidden: [6], lags: 2, output_lags: 1, dead_time: 1,
     trainer: momentum, epochs: 40}

sweeps:                  # one fit a point, scored on validation rows; they never change the delivered model
  - over:
      alpha: [0.1, 0.2, 0.3, 0.4, 0.5]   # the random step
      beta: [0.1, 0.2, 0.3, 0.4, 0.5]    # the attraction
      gamma: [0.1, 0.2, 0.3, 0.4, 0.5]   # how fast it fades with distance
    model: {refine: false, population: 10, epochs: 20}   # small, since there are 125 points
  - over:
      training_share: [0.25, 0.5, 0.75]

optimize:                # on the model's steady state
  decisions:
    fuel: [250, 330]
    valve: [72, 95]
    feed_water: [1900, 2400]
  objectives:
    power: {goal: max, weight: 0.5}
    efficiency: {goal: max, weight: 0.5}
  constraints:
    - pressure <= 27             # power gains from pressure, so the front presses against this
    - steam_temperature <= 440
    - steam_temperature >= 390   # the separator must stay dry
  population: 150
  generations: 80
