"""Twenty simulated plants, each with two or three of the troubles that real logs have. `advice.py` scores on them.

In each, one function gives both the logged target and the coming readings, so the two cannot disagree.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from troubled_parts import (
    CONDITION,
    NOISE,
    Plant,
    ageing,
    episodes,
    feedback,
    historian,
    lag,
    motor,
    moves,
    running,
    sampled,
    seasons,
    span,
    spells,
    spoilt,
    wander,
)

Values = Any  # one number, or an array of them
PLANTS: dict[str, Callable[[Generator], Plant]] = {}


def listed(build: Callable[[Generator], Plant]) -> Callable[[Generator], Plant]:
    PLANTS[build.__name__] = build
    return build


@listed
def kiln(rng: Generator, rows: int = 3000) -> Plant:
    """An operator fires against free lime, as the meal's unlogged burnability changes. Dead time; spikes and gaps."""

    def unfired(feed: Values, hardness: Values, noise: Values) -> Values:
        return 6.5 + 0.02 * (feed - 180) + 0.45 * hardness + 0.08 * noise

    gain, aim = -0.5, 1.2
    feed, hardness = 180 + 5 * wander(rng, rows, 30), seasons(rng, rows)
    upset, trims = unfired(lag(feed, 3, 5), hardness, rng.normal(size=rows)), moves(rng, rows, -0.45, 0.45, 16)
    fuel, free_lime = feedback(upset, trims, aim, gain=gain, rows=3, dead=5, reset=0.25, every=8)
    return Plant(
        table=spoilt(rng, historian("15min", fuel=fuel, feed=feed, free_lime=free_lime), "feed", "free_lime"),
        target="free_lime", at_most=1.8, objective="fuel", fixed={"feed": 180},
        readings=lambda fuel: unfired(180, hardness[-1], NOISE) + gain * fuel,
        covered={"fuel": span(fuel)}, usual={"fuel": (aim - unfired(180, hardness[-1], 0)) / gain},
    )  # fmt: skip


@listed
def dryer(rng: Generator, rows: int = 4000) -> Plant:
    """Steam is fed forward from the feed's wetness. A slow lag; sparse lab values."""

    def moisture(steam: Values, wetness: Values, noise: Values) -> Values:
        return 8 - 1.4 * (steam - 6) + 0.55 * (wetness - 30) + 0.15 * noise

    wetness = 30 + 2.5 * wander(rng, rows, 80)
    steam = 6 + 0.35 * (wetness - 30) + moves(rng, rows, -1, 1, 90)
    lab = sampled(rng, moisture(lag(steam, 25), lag(wetness, 25), rng.normal(size=rows)), 14)
    return Plant(
        table=historian("10min", steam=steam, wetness=wetness, ambient=15 + 4 * wander(rng, rows, 200), moisture=lab),
        target="moisture", at_most=8.8, objective="steam", fixed={"wetness": 30},
        readings=lambda steam: moisture(steam, 30, NOISE),
        covered={"steam": span(steam)}, usual={"steam": 6.7},
    )  # fmt: skip


@listed
def aeration(rng: Generator, rows: int = 3500) -> Plant:
    """Oxygen has a set point, a measurement and a valve. The load is left free; skewed noise grows with the level."""

    def ammonia(oxygen: Values, load: Values, noise: Values) -> Values:
        return 0.9 * (1 + 1.5 / oxygen) * np.exp(0.012 * (load - 100) + 0.18 * noise)

    do_sp, load = moves(rng, rows, 0.8, 3, 40).round(1), 100 + 15 * wander(rng, rows, 6)
    oxygen = lag(do_sp, 2) + 0.04 * wander(rng, rows, 3)
    table = historian(
        "30min", do_sp=do_sp, do_pv=oxygen + rng.normal(0, 0.03, rows),
        air_op=13 * oxygen + 0.3 * load + 1.5 * wander(rng, rows, 4), load=load,
        ammonia=ammonia(lag(oxygen, 3), load, rng.normal(size=rows)),
    )  # fmt: skip
    return Plant(
        table=table, target="ammonia", at_most=2.9, objective="do_sp",
        readings=lambda do_sp: ammonia(do_sp, 100 + 15 * CONDITION, NOISE),
        covered={"do_sp": span(do_sp)}, usual={"do_sp": 2.5},
    )  # fmt: skip


@listed
def distillation(rng: Generator, rows: int = 4500) -> Plant:
    """A tray temperature and the condenser's duty follow the reflux. A slow lag; sparse lab values."""

    def tray(reflux: Values, feed: Values, upset: Values) -> Values:
        return 92 - 4 * (reflux - 3) + 0.2 * (feed - 50) + 0.2 * upset

    def purity(temperature: Values, noise: Values) -> Values:
        return 100 - 1.2 * np.exp(0.12 * (temperature - 92)) + 0.04 * noise

    reflux, feed = moves(rng, rows, 2, 4, 80), 50 + 3 * wander(rng, rows, 60)
    temperature = tray(lag(reflux, 22), lag(feed, 10), wander(rng, rows, 15))
    table = historian(
        "10min", reflux=reflux, feed=feed, tray_12=temperature + rng.normal(0, 0.05, rows),
        duty=0.04 * feed * (1 + lag(reflux, 2)) + rng.normal(0, 0.1, rows),
        purity=sampled(rng, purity(temperature, rng.normal(size=rows)), 16),
    )  # fmt: skip
    return Plant(
        table=table, target="purity", at_least=98.45, objective="reflux", fixed={"feed": 50},
        readings=lambda reflux: purity(tray(reflux, 50, CONDITION), NOISE),
        covered={"reflux": span(reflux)}, usual={"reflux": 3.6},
    )  # fmt: skip


@listed
def reactor(rng: Generator, rows: int = 2000) -> Plant:
    """The catalyst ages and is renewed, and is run hotter as it ages. An inner optimum; the outlet follows."""

    def product(inlet: Values, feed: Values, age: Values, noise: Values) -> Values:
        return 82 - 0.04 * (inlet - 442) ** 2 - 0.2 * (feed - 60) - 9 * age + 0.4 * noise

    age, feed = ageing(rng, rows, 450), 60 + 4 * wander(rng, rows, 20)
    inlet = 438 + 16 * age + moves(rng, rows, -10, 10, 10)
    table = historian(
        "4h", inlet=inlet, feed=feed, outlet=1.2 * inlet - 50 - 6 * age + rng.normal(0, 0.6, rows),
        product=product(inlet, feed, age, rng.normal(size=rows)),
    )  # fmt: skip
    return Plant(
        table=table, target="product", objective="product", goal="max", fixed={"feed": 60},
        readings=lambda inlet: product(inlet, 60, age[-1], NOISE),
        covered={"inlet": span(inlet)}, usual={"inlet": 451},
    )  # fmt: skip


@listed
def boiler(rng: Generator, rows: int = 2500) -> Plant:
    """An inner optimum of excess oxygen, whose three tags have no telling names. The load is left free."""

    def efficiency(oxygen: Values, load: Values, noise: Values) -> Values:
        unburnt = 16 * np.exp(-(oxygen + 0.015 * (load - 70)) / 0.8)
        return 90 - 0.55 * oxygen - unburnt - 0.02 * (load - 70) + 0.15 * noise

    asked, load = moves(rng, rows, 1.8, 6, 30).round(1), 70 + 9 * wander(rng, rows, 8)
    oxygen = lag(asked, 1.5) + 0.08 * wander(rng, rows, 2)
    table = historian(
        "20min", ac301_a=oxygen + rng.normal(0, 0.04, rows), ac301_b=asked,
        ac301_c=0.5 * load + 4 * oxygen + wander(rng, rows, 5), load=load,
        efficiency=efficiency(oxygen, load, rng.normal(size=rows)),
    )  # fmt: skip
    return Plant(
        table=table, target="efficiency", objective="efficiency", goal="max",
        readings=lambda ac301_b: efficiency(ac301_b, 70 + 9 * CONDITION, NOISE),
        covered={"ac301_b": span(asked)}, usual={"ac301_b": 5},
    )  # fmt: skip


@listed
def bleaching(rng: Generator, rows: int = 5000) -> Plant:
    """PI control of brightness, with feedforward from the kappa number, through a tower's dead time."""

    def unbleached(kappa: Values, wood: Values, noise: Values) -> Values:
        return 76 - 0.55 * (kappa - 14) - 1.2 * wood + 0.15 * noise

    gain, aim = 0.6, 88.6
    kappa, wood = 14 + 1.2 * wander(rng, rows, 50), seasons(rng, rows)
    upset = unbleached(lag(kappa, 5, 12), wood, rng.normal(size=rows))
    bias, aims = 0.8 * kappa + moves(rng, rows, -0.9, 0.9, 30), aim + moves(rng, rows, -0.5, 0.5, 200)
    clo2, brightness = feedback(upset, bias, aims, gain=gain, rows=5, dead=12, reset=0.02, proportional=0.2)
    return Plant(
        table=historian("10min", clo2=clo2, kappa=kappa, brightness=brightness),
        target="brightness", at_least=87.1, objective="clo2", fixed={"kappa": 14},
        readings=lambda clo2: unbleached(14, wood[-1], NOISE) + gain * clo2,
        covered={"clo2": span(clo2)}, usual={"clo2": (aim - unbleached(14, wood[-1], 0)) / gain},
    )  # fmt: skip


@listed
def flotation(rng: Generator, rows: int = 2400) -> Plant:
    """Ores differ in level, unlogged, and poor ones get more collector. Two decisions interact; an inner optimum."""

    def recovery(collector: Values, air: Values, ore: Values, noise: Values) -> Values:
        c, a = (collector - 41) / 12, (air - 1.45) / 0.45
        return 86 + ore - 3 * (c**2 + a**2 - 0.9 * c * a) + 0.5 * noise

    ore = moves(rng, rows, -4, 4, 200)
    collector, air = moves(rng, rows, 24, 48, 12) - 1.5 * ore, moves(rng, rows, 0.9, 1.8, 9)
    table = historian(
        "1h", collector=collector, air=air, solids=32 + wander(rng, rows, 20),
        recovery=recovery(lag(collector, 1.5), air, ore, rng.normal(size=rows)),
    )  # fmt: skip
    return Plant(
        table=table, target="recovery", objective="recovery", goal="max",
        readings=lambda collector, air: recovery(collector, air, ore[-1], NOISE),
        covered={"collector": span(collector, 25), "air": span(air, 25)}, usual={"collector": 29, "air": 1.4},
    )  # fmt: skip


@listed
def coupling(rng: Generator, lots: int = 12, runs: int = 144) -> Plant:
    """Lab runs on lots that differ in level; the next lot is new. The base fixes its pKa, and interacts with heat."""
    pkas = pd.Series({"KOAc": 4.8, "K2CO3": 10.3, "K3PO4": 12.3, "KOtBu": 17.0})

    def isolated(pka: Values, heat: Values, level: Values, noise: Values) -> Values:
        return 82 - 0.3 * (pka - 13) ** 2 - 0.01 * (heat - 92 + 2 * (pka - 13)) ** 2 + level + 1.5 * noise

    lot, levels = np.arange(runs) % lots, rng.permutation(np.linspace(-6, 6, lots))
    base = rng.choice(pkas.index, runs)
    heat = 85 - 10 * np.round(levels[lot] / 5) + rng.choice([-20, -10, 0, 10, 20], runs)  # poor lots were run hotter
    table = pd.DataFrame({"lot": [f"lot {each}" for each in lot], "base": base, "pka": pkas[base].array, "heat": heat})
    table["isolated"] = isolated(table.pka, heat, levels[lot], rng.normal(size=runs)).round(1)
    return Plant(
        table=table, group="lot", target="isolated", objective="isolated", goal="max",
        readings=lambda base, heat: isolated(pkas[base], heat, np.resize(levels, len(NOISE)), NOISE),
        covered={"base": pkas.index, "heat": span(heat, 40)}, usual={"base": "K2CO3", "heat": 70},
    )  # fmt: skip


@listed
def denox(rng: Generator, rows: int = 3000) -> Plant:
    """Ammonia is fed forward. The catalyst clogs between washes; the analyser's range ends just above the limit."""

    def stack(ammonia: Values, inlet: Values, age: Values, noise: Values) -> Values:
        return 0.45 * inlet - 1.6 * ammonia + 20 * age + 2.5 * noise

    age, inlet = ageing(rng, rows, 900), 300 + 25 * wander(rng, rows, 25)
    ammonia = 0.22 * inlet + moves(rng, rows, -16, 6, 12)
    nox = np.minimum(stack(ammonia, inlet, age, rng.normal(size=rows)), 62)
    return Plant(
        table=historian("1h", ammonia=ammonia, inlet=inlet, nox=nox),
        target="nox", at_most=60, objective="ammonia", fixed={"inlet": 300},
        readings=lambda ammonia: stack(ammonia, 300, age[-1], NOISE),
        covered={"ammonia": span(ammonia)}, usual={"ammonia": 70},
    )  # fmt: skip


@listed
def cooling(rng: Generator, rows: int = 3000) -> Plant:
    """A fan is off or on, and the basin carries the plant through brief dips in flow. The weather is left free."""

    def supply(flow: Values, fan: Values, wet_bulb: Values, noise: Values) -> Values:
        return 27 - 0.008 * (flow - 1100) - 3.6 * fan + 0.7 * (wet_bulb - 18) + 0.2 * noise

    (fan, fan_kw), held = motor(rng, rows, 22, 60), moves(rng, rows, 800, 1400, 40)
    flow, wet_bulb = np.where(episodes(rng, rows, 16, 3), 350, held), 18 + 1.2 * wander(rng, rows, 10)
    water = supply(lag(flow, 10), lag(fan, 4), wet_bulb, rng.normal(size=rows))
    return Plant(
        table=historian("1h", flow=flow, fan_kw=fan_kw, wet_bulb=wet_bulb, supply=water),
        target="supply", at_most=27, objective="fan_kw + 0.12 * flow",
        readings=lambda flow, fan_kw: supply(flow, running(fan_kw, 22), 18 + 1.2 * CONDITION, NOISE),
        covered={"flow": span(held), "fan_kw": [0, 22]}, usual={"flow": 1200, "fan_kw": 22},
    )  # fmt: skip


@listed
def digester(rng: Generator, rows: int = 4000) -> Plant:
    """Inverse response: mixing frees gas at once, and slowly costs more by breaking up the flocs. Spikes and gaps."""

    def gas(stirred: Values, sheared: Values, feed: Values, noise: Values) -> Values:
        return 500 + 1.4 * stirred - 2.5 * sheared + 4 * (feed - 40) + 4 * noise

    mixing, feed = moves(rng, rows, 20, 60, 80), 40 + 3 * wander(rng, rows, 40)
    made = gas(lag(mixing, 2), lag(mixing, 40), lag(feed, 10), wander(rng, rows, 2))
    return Plant(
        table=spoilt(rng, historian("2h", mixing=mixing, feed=feed, gas=made), "feed", "gas"),
        target="gas", objective="gas", goal="max", fixed={"feed": 40},
        readings=lambda mixing: gas(mixing, mixing, 40, NOISE),
        covered={"mixing": span(mixing)}, usual={"mixing": 45},
    )  # fmt: skip


@listed
def paper(rng: Generator, rows: int = 3000) -> Plant:
    """Unlogged grades differ in strength, and an operator makes up for it with starch."""

    def unsized(speed: Values, grade: Values, noise: Values) -> Values:
        return 26 + grade - 0.03 * (speed - 900) + 0.5 * noise

    gain, aim = 1.6, 43
    grade, speed = np.array([-1, 4, -4, 2])[spells(rng, rows, 220) % 4], 900 + 20 * wander(rng, rows, 30)
    upset, trims = unsized(speed, grade, rng.normal(size=rows)), moves(rng, rows, -0.9, 0.9, 12)
    starch, burst = feedback(upset, trims, aim, gain=gain, rows=1.5, dead=1, reset=0.3, every=4)
    return Plant(
        table=historian("30min", starch=starch, speed=speed, burst=burst),
        target="burst", at_least=39, objective="starch", fixed={"speed": 900},
        readings=lambda starch: unsized(900, grade[-1], NOISE) + gain * starch,
        covered={"starch": span(starch)}, usual={"starch": (aim - unsized(900, grade[-1], 0)) / gain},
    )  # fmt: skip


@listed
def precipitation(rng: Generator, rows: int = 2500) -> Plant:
    """Nickel is logged at the detection limit when below it, and scatters in proportion. The dose dips briefly."""

    def nickel(dose: Values, flow: Values, noise: Values) -> Values:
        return 0.009 * flow * np.exp(-0.13 * (dose - 10) + 0.25 * noise)

    held, flow = moves(rng, rows, 12, 30, 35), 100 + 8 * wander(rng, rows, 20)
    dose = np.where(episodes(rng, rows, 15, 2), 2, held)
    found = np.maximum(nickel(lag(dose, 7), flow, rng.normal(size=rows)), 0.15)
    return Plant(
        table=historian("30min", dose=dose, flow=flow, nickel=found),
        target="nickel", at_most=0.5, objective="dose", fixed={"flow": 100},
        readings=lambda dose: nickel(dose, 100, NOISE),
        covered={"dose": span(held)}, usual={"dose": 26},
    )  # fmt: skip


@listed
def extruder(rng: Generator, rows: int = 1800) -> Plant:
    """Three decisions interact. Named lots of resin differ in level, and the last is still in use. Spikes and gaps."""

    def strength(barrel: Values, screw: Values, agent: Values, level: Values, noise: Values) -> Values:
        b, s = (barrel - 212) / 15, (screw - 270) / 80
        return 50 + level - 2 * (b**2 + s**2 + 0.8 * b * s) + (agent - 2) * (1.5 + b) + 0.5 * noise

    lot = spells(rng, rows, 130)
    level = rng.uniform(-3, 3, rows)[lot]
    barrel, agent = moves(rng, rows, 195, 230, 8), moves(rng, rows, 1, 3, 11)
    screw = moves(rng, rows, 210, 370, 6) + 10 * level  # good lots are run faster
    table = historian(
        "1h", lot=np.char.mod("R%d", 100 - lot), barrel=barrel, screw=screw, agent=agent,
        strength=strength(barrel, screw, agent, level, rng.normal(size=rows)),
    )  # fmt: skip
    return Plant(
        table=spoilt(rng, table, "strength"), group="lot", target="strength", objective="strength", goal="max",
        readings=lambda barrel, screw, agent: strength(barrel, screw, agent, level[-1], NOISE),
        covered={"barrel": span(barrel, 14), "screw": span(screw, 14), "agent": span(agent, 3)},
        usual={"barrel": 205, "screw": 340, "agent": 1.8},
    )  # fmt: skip


@listed
def membrane(rng: Generator, rows: int = 1600) -> Plant:
    """A membrane fouls between cleanings, and the pressure is raised as it does. A booster pump is off or on."""

    def permeate(pressure: Values, booster: Values, water: Values, age: Values, noise: Values) -> Values:
        return 6 * pressure + 12 * booster + 1.2 * (water - 15) - 18 * age + noise

    age, water, (booster, amps) = ageing(rng, rows, 380), 15 + 2 * wander(rng, rows, 60), motor(rng, rows, 30, 25)
    pressure = 11.5 + 2.5 * age + moves(rng, rows, -1.5, 2, 9)
    made = permeate(pressure, booster, water, age, rng.normal(size=rows))
    return Plant(
        table=historian("2h", pressure=pressure, amps=amps, water=water, permeate=made),
        target="permeate", at_least=68, objective="5 * pressure + 0.7 * amps", fixed={"water": 15},
        readings=lambda pressure, amps: permeate(pressure, running(amps, 30), 15, age[-1], NOISE),
        covered={"pressure": span(pressure), "amps": [0, 30]}, usual={"pressure": 13.5, "amps": 30},
    )  # fmt: skip


@listed
def furnace(rng: Generator, rows: int = 6000) -> Plant:
    """Inverse response: coal chills the hearth at once and heats it after a dead time. One lab value for each cast."""

    def silicon(injected: Values, burnt: Values, blast: Values, noise: Values) -> Values:
        return 0.5 - 0.004 * (injected - 150) + 0.012 * (burnt - 150) + 0.002 * (blast - 1150) + 0.025 * noise

    coal, blast = moves(rng, rows, 130, 170, 50), 1150 + 15 * wander(rng, rows, 50)
    casts = sampled(rng, silicon(lag(coal, 2), lag(coal, 6, 20), lag(blast, 4), wander(rng, rows, 5)), 8)
    return Plant(
        table=historian("20min", coal=coal, blast=blast, silicon=casts),
        target="silicon", at_least=0.4, objective="coal", fixed={"blast": 1150},
        readings=lambda coal: silicon(coal, coal, 1150, NOISE),
        covered={"coal": span(coal)}, usual={"coal": 161},
    )  # fmt: skip


@listed
def crystalliser(rng: Generator, runs: int = 200) -> Plant:
    """Lab batches in which the solvent fixes two properties. Skewed noise; a detection limit."""
    names = ["ethanol", "acetone", "ethyl acetate", "toluene"]
    solvents = pd.DataFrame({"permittivity": [24.5, 20.7, 6.0, 2.4], "boils": [78, 56, 77, 111]}, index=names)
    carried = pd.Series([0.16, 0.22, 0.09, 0.19], index=names)

    def impurity(share: Values, cooling: Values, noise: Values) -> Values:
        return share * np.exp(1.3 * cooling + 0.2 * noise)

    solvent, cooling = rng.choice(names, runs), rng.uniform(0.1, 1.2, runs).round(2)
    table = solvents.loc[solvent].reset_index(names="solvent").assign(cooling=cooling, seed=rng.uniform(1, 3, runs))
    table["impurity"] = np.maximum(impurity(carried[solvent].to_numpy(), cooling, rng.normal(size=runs)), 0.18)
    return Plant(
        table=table.round(3), target="impurity", at_most=0.4, objective="cooling", goal="max",
        readings=lambda solvent, cooling: impurity(carried[solvent], cooling, NOISE),
        covered={"solvent": names, "cooling": span(cooling, 80)}, usual={"solvent": "ethanol", "cooling": 0.3},
    )  # fmt: skip


@listed
def stripper(rng: Generator, rows: int = 4000) -> Plant:
    """Steam has three tags, and its set point dips briefly. Inverse response: more of it first dumps the trays."""

    def sulphide(dumped: Values, stripped: Values, feed: Values, noise: Values) -> Values:
        return 30 + 2.5 * (dumped - 8) - 6.5 * (stripped - 8) + 0.4 * (feed - 60) + 0.8 * noise

    held, feed = moves(rng, rows, 6, 10, 60).round(1), 60 + 4 * wander(rng, rows, 30)
    steam_sp = np.where(episodes(rng, rows, 14, 3), 3, held)
    steam = lag(steam_sp, 1.3) + 0.05 * wander(rng, rows, 2)
    table = historian(
        "5min", steam_sp=steam_sp, steam_pv=steam + rng.normal(0, 0.03, rows),
        steam_op=6 * steam * (1 + 0.04 * wander(rng, rows, 25)), feed=feed,
        sulphide=sulphide(lag(steam, 2), lag(steam, 14), lag(feed, 5), rng.normal(size=rows)),
    )  # fmt: skip
    return Plant(
        table=table, target="sulphide", at_most=36, objective="steam_sp", fixed={"feed": 60},
        readings=lambda steam_sp: sulphide(steam_sp, steam_sp, 60, NOISE),
        covered={"steam_sp": span(held)}, usual={"steam_sp": 9},
    )  # fmt: skip


@listed
def mill(rng: Generator, rows: int = 2200) -> Plant:
    """The grinding aid fixes its share of amine, a roller press is off or on, and the rejects follow all decisions."""
    amines = pd.Series({"glycol": 0, "blend": 30, "amine": 70})

    def blaine(feed: Values, press: Values, amine: Values, noise: Values) -> Values:
        return 360 - 2 * (feed - 100) + 25 * press + 0.2 * amine + 4 * noise

    aid = amines.index[spells(rng, rows, 70) % 3].to_numpy()
    amine, feed, (press, press_kw) = amines[aid].to_numpy(), moves(rng, rows, 90, 130, 12), motor(rng, rows, 150, 40)
    rejects = 60 + 1.5 * (lag(feed, 2) - 100) - 18 * press - 0.15 * amine + rng.normal(0, 1.5, rows)
    table = historian(
        "1h", feed=feed, press_kw=press_kw, aid=aid, amine=amine, rejects=rejects,
        blaine=blaine(lag(feed, 2), press, amine, rng.normal(size=rows)),
    )  # fmt: skip
    return Plant(
        table=table, target="blaine", at_least=350, objective="feed - 0.04 * press_kw", goal="max",
        readings=lambda feed, press_kw, aid: blaine(feed, running(press_kw, 150), amines[aid], NOISE),
        covered={"feed": span(feed, 80), "press_kw": [0, 150], "aid": amines.index},
        usual={"feed": 106, "press_kw": 150, "aid": "glycol"},
    )  # fmt: skip
