# Which vanadium-potassium catalyst, at what temperature and contact time, best turns SO2 into SO3?
#
# catalyst.csv is our own simulation, not measurements. It has the columns and ranges of a published
# collection of catalyst tests, whose data are not public. Learn the tool with it; do not design a plant.
#
# Edit this file, then:  setpoint run study.yaml
# At the size of the published study, add:
#   --set model.epochs=50000 --set model.learning_rate=0.0005 --set model.early_stopping=true
#   --set optimize.population=1000 --set optimize.generations=10000

name: catalyst   # also names the MLflow experiment and the registered model
seed: 0          # the same study, table and seed give the same results

data:
  path: catalyst.csv
  group: recipe  # a catalyst's rows stay together, so the test is on catalysts that the model never saw
  # What to predict: the conversion of SO2, in %. Every other column is an input:
  #   Ca ... V            14 metals, % by mass
  #   Al2O3, TiO2, SiO2   the support, 1 for the one in use
  #   T, P                temperature in °C, pressure in atm
  #   WV                  contact time: catalyst mass over gas flow, kg s/L
  #   SO2, O2             the feed, mole %
  targets: [X]
  derived:       # contact time spans four decades, so the network is given its logarithm instead
    log_WV: log(WV)
  ignore: [WV]
  labels: {X: SO₂ conversion, T: Temperature, P: Pressure, WV: Contact time, SO2: SO₂ in the feed, O2: O₂ in the feed,
           V: Vanadium, K: Potassium, Pt: Platinum, productivity: Productivity, cost: Cost}
  units: {X: "%", T: °C, P: atm, WV: kg s/L, SO2: mol%, O2: mol%, productivity: mol/(kg s), cost: $/kg,
          Ca: wt%, Ce: wt%, Cs: wt%, Cu: wt%, Fe: wt%, La: wt%, Mg: wt%, Mn: wt%, Pd: wt%, Pt: wt%, K: wt%, Na: wt%,
          Sn: wt%, V: wt%}
  ranges:        # what is physically possible
    X: [0, 100]

model:
  kind: mlp
  trainer: adam
  hidden: [22, 22, 22]   # three hidden layers of 22 units
  activation: sigmoid
  learning_rate: 0.005
  batch_size: 32
  epochs: 1500           # passes over the table
  early_stopping: false  # a few held recipes would stop it at random; weight decay keeps it smooth
  weight_decay: 0.005
  members: 5             # networks in the ensemble; where they disagree, the model is unsure

search:                  # tries other settings, and judges them without the test rows
  method: random
  trials: 4
  folds: 3
  space:
    hidden: [[22, 22, 22], [12, 12, 12], [32, 16, 8], [16, 16, 16, 16, 16]]
    trainer: [adam, nadam]

optimize:
  decisions:             # what may change, from lowest to highest
    V: [2, 8]
    K: [2, 18.42]
    T: [310, 622]
    WV: [0.02, 1]
  # What may not: the feed, a silica support, and no other metal.
  fixed: {P: 1, SO2: 10, O2: 11, SiO2: 1, Al2O3: 0, TiO2: 0,
          Ca: 0, Ce: 0, Cs: 0, Cu: 0, Fe: 0, La: 0, Mg: 0, Mn: 0, Pd: 0, Pt: 0, Na: 0, Sn: 0}
  where: V > 0 and K > 0   # the rows that this question is about

  # No point is best at everything, so the trade-offs are ranked. `weight` is how much an objective counts.
  # The rest are gaps between two points, in the objective's units: one under `indifference` is a tie,
  # one over `preference` is a clear win, and one over `veto` cannot be made up for by the other objectives.
  objectives:
    X: {goal: max, weight: 0.45, indifference: 2, preference: 5, veto: 10}
    productivity:        # mol of SO3 per kg of catalyst per second; a mole of gas fills 22.414 L
      formula: (SO2 / 100) * (X / 100) / (22.414 * WV)
      goal: max
      weight: 0.45
      indifference: 0.01
      preference: 0.03
      veto: 0.1
    cost:                # $ per kg of catalyst, from the metals' prices in $/kg
      formula: (250 * V + 850 * K) / 100
      goal: min
      weight: 0.1
      indifference: 50
      preference: 100
      veto: 200

  population: 300        # candidates in each generation of NSGA-II
  generations: 150
