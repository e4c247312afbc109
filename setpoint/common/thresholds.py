"""The thresholds that decide whether advice is refused, a decision is held, or a point counts as supported.

Each has its source in brackets: a stated confidence level, tuning on a simulator, or [chosen], which means that it is
our own choice, with no derivation or tuning on record. Each heading names what to run after changing a value.
"""

# Skill on the test rows (training/evaluation.py; tests/test_honesty.py). A target without it carries no advice.
SKILL_MAX_RMSE_RATIO = 0.99  # over the RMSE of always predicting the mean [chosen]
SKILL_P_VALUE = 0.01  # t-test of the correlation between predictions and measurements [99%, one-sided]
SKILL_ORDERED_R2 = 0.5  # on ordered rows, R² must exceed this... [chosen]
SKILL_DIFFERENCED_R2 = 0.1  # ...or else this, on the changes from row to row [chosen]

# Declared gains (training/declared_gains.py; tests/test_gains.py). A contradicted input may not be moved.
# An effect is noise below max(FLOOR, STANDARD_ERRORS / sqrt(effective rows)) * RMSE + OF_STD * the target's std.
GAIN_NOISE_FLOOR, GAIN_NOISE_STANDARD_ERRORS, GAIN_NOISE_OF_STD = 0.3, 10, 0.03  # [chosen]
GAIN_DYNAMIC_SLACK = 0.1  # of the target's std, added for a dynamic model: few rows show a steady state [chosen]
GAIN_MAX_REVERSAL = 0.2  # of the whole effect: how far beyond noise the mean response may go the wrong way [chosen]
GAIN_MAX_CORRECTION = 0.05  # of the target's std: the RMS change beyond noise that imposing the sign may make [chosen]

# Closed loops (training/closed_loop.py, decision/problem/identifiability.py; benchmarks/closed_loop.py).
GRANGER_P_VALUE = 2e-4  # for each input, target and stride [99.98%]
GRANGER_MIN_SHARE = 0.03  # adjusted partial R² of the target's past on the input [chosen]
GRANGER_MIN_SAMPLES = 40  # with fewer there is no test; longer strides need twice as many [chosen]
INTEGRAL_MIN_CORRELATION_SQUARED = 0.01  # of target and input's innovation, to test for integral action [chosen]
INTEGRAL_MIN_SHARE = 0.5  # partial R² of the input's lags on the target [chosen]
INTEGRAL_MAX_LEVEL_WEIGHT = 0.15  # the sum of those lags' coefficients, over the first one [chosen]
LOOP_MIN_ERROR_CORRELATION = 0.3  # a loop on one target counts for another whose errors correlate more [chosen]
LOOP_MIN_ERROR_PAIRS = 50  # rows needed to measure that correlation [chosen]
LOOP_MIN_EFFECT = 2.5  # RMSEs; feedback alone can leave a smaller effect [tuned on benchmarks/closed_loop.py]

# Consequences: held inputs that follow a decision (decision/problem/identifiability.py; tests/test_gains.py).
CONSEQUENCE_MIN_ROWS, CONSEQUENCE_MIN_FREEDOM = 20, 10  # rows, and degrees of freedom, needed for a test [chosen]
CONSEQUENCE_MIN_VALUES = 12  # an input with fewer distinct values is set, not measured [chosen]
CONSEQUENCE_MIN_R2 = 0.25  # squared partial correlation with the decision [chosen]
CONSEQUENCE_MIN_R2_BY_NAME = 0.05  # the same, if its name suggests a result, such as pH [chosen]
CONSEQUENCE_MIN_EFFECT = 0.1  # partial R² of the decision on the target [chosen]
CONSEQUENCE_CHANCE_R2 = 10  # over the number of rows, and added to each of these three for chance [chosen]
CONSEQUENCE_WARNED, CONSEQUENCE_REFUSED = 0.25, 0.5  # share of the decision's effect that holding it hides [chosen]
# An effect that holding reverses by this share, plus so many standard errors, marks a disturbance instead.
DISTURBANCE_REVERSAL, DISTURBANCE_STANDARD_ERRORS = 0.05, 3  # [chosen]

# Held decisions (decision/problem/problem.py; tests/test_support.py).
HELD_MAX_RESIDUAL_VARIANCE = 0.005  # share of a decision's variance that the other inputs leave unexplained [chosen]
HELD_MIN_FREEDOM = 5  # that regression needs more degrees of freedom than this [chosen]

# Support by the data (decision/problem/support.py, decision/feasibility/region.py; tests/test_support.py).
SUPPORT_MORE_NEIGHBOURS_ABOVE = (100, 400)  # distinct rows above which a point needs two, and three, nearby [chosen]
SUPPORT_RADIUS_FACTOR, SUPPORT_RADIUS_QUANTILE = 1.3, 0.95  # of the real rows' own neighbour distances [chosen]
SUPPORT_MIN_RADIUS = 0.3  # standard deviations along each input [chosen]
SUPPORT_RELATION_VARIANCE = 0.01  # a principal component with this share of its chance variance is a relation [chosen]
SUPPORT_RELATION_TAIL = 0.1  # the share of the rows that its band leaves out at each end [chosen]
SUPPORT_MIN_SEED_SHARE = 0.05  # of real settings; if no more are supported, other held inputs are tried [chosen]

# The margin on limits, and caution in objectives (decision/problem/risk.py; benchmarks/promises.py).
ONE_SIDED_95 = 1.645  # standard deviations, also the half-width of a 90% interval [the normal distribution's quantile]
SHARED_ERROR = 0.3  # of a reading's standard deviation: the error that all members are taken to share [chosen]

# The band of a curved equality, or of one on a target (decision/problem/spec.py; tests/test_practical.py).
EQUALITY_BAND_OF_SIZE, EQUALITY_BAND_OF_SPREAD = 0.005, 0.01  # of its sides, and of their gap's IQR: the less [chosen]
EQUALITY_MIN_BAND = 1e-4  # of size plus spread [chosen]
