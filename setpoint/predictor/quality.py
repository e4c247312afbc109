"""What can be wrong with a row, and with one of its inputs. Arrays hold the places in these lists."""

QUALITIES = ("ok", "outside_data", "warming_up", "measurement_rejected", "input_fault")
OK, OUTSIDE_DATA, WARMING_UP, MEASUREMENT_REJECTED, INPUT_FAULT = map(float, range(len(QUALITIES)))

FAULTS = ("ok", "missing", "frozen", "spike")
MISSING, FROZEN, SPIKE = map(float, range(1, len(FAULTS)))

NOTICEABLE = 1 / 3  # of an interval's half width: a doubt of this size widens it by 5%
