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

# Effects of moves (effects/; benchmarks/advice.py).
EFFECTS_MIN_READINGS = 20  # with fewer of every target, the soft sensor gives the advice [chosen]
SHORT_LOG_ERROR = 6  # over the readings: a gain's least relative error, as few rows hide a lag [chosen]
EFFECT_MAX_DOUBT = 0.5  # of the target's std: a 90% interval that holds 0 and reaches further holds a decision [chosen]
HELD_OUT_MAX_MISS = 0.5  # of what held-out moves were foretold to do; a larger miss is a warning [chosen]
SENSOR_MAX_MISS = 0.1  # of the moves' RMSE and gains: a soft sensor within it may give the steady state [chosen]
SENSOR_MAX_AUTOCORRELATION = 0.4  # of its errors; more is an unlogged disturbance [chosen]
SENSOR_SLACK = 40  # over the rows, added for its RMSE, which unlike theirs is out of fold [chosen]
BEYOND_THE_RANGE = 0.15  # the standard error of a prediction past an analyser's range, over how far past it is [chosen]
LEVEL_MAX_READINGS = 2000  # those whose settings count as where the plant has lately been [chosen]
BATCH_P_VALUE = 0.01  # F-test that batches differ in level [99%]
BATCH_MIN_MOVES_WITHIN = 0.25  # of each decision's moves, for effects to come from within batches alone [chosen]

# A controller that acts within a row (effects/feedback.py; benchmarks/closed_loop.py).
FEEDBACK_MIN_SHARE = 0.03  # partial R² of the target's past on the decision [chosen]
FEEDBACK_FADES_TO = 0.5  # the steady gain over the immediate one, below which the fit may be a controller's [chosen]
FEEDBACK_CLOSE = 0.3  # partial R² within the row, above which the direction of that relation is tested [chosen]
FEEDBACK_LEAST_ERROR = 0.25  # of a gain that rests on an assumed dead time [tuned on benchmarks/closed_loop.py]
FEEDBACK_ALL_ANSWER = 0.8  # partial R² within the row, above which a decision is a copy of the reading [chosen]

# Consequences: inputs that follow a decision (effects/consequences.py; benchmarks/advice.py).
CONSEQUENCE_MIN_ROWS = 20  # [chosen]
CONSEQUENCE_MIN_VALUES = 12  # an input with fewer distinct values is set, not measured [chosen]
CLEAR_LEAD = 4  # one signal leads if its past explains so many times more of the other than the reverse [chosen]
SLIGHT_LEAD = 0.15  # partial R²; a smaller lead counts only if the relation within the row is smaller still [chosen]
CONSEQUENCE_CHANCE = 16  # chi-squared on three degrees of freedom, for a decision to show an effect [99.9%]
CONSEQUENCE_HIDDEN = 0.25  # of the decision's effect: holding an input that hides less does no harm [chosen]
CONSEQUENCE_COPY = 0.8  # partial R² within the row, above which an input is a copy of the decision [chosen]
CONSEQUENCE_TOLERATED = 0.5  # where the direction is unknown, a decision that keeps less of its effect is held [chosen]
DIRECTION_MIN_RATIO, DIRECTION_MIN_EVIDENCE = 0.02, 10  # log-likelihood ratio for each row, and for all [chosen]

# Held decisions (decision/problem/held.py; tests/test_support.py).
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
TOLERANCE = 0.07  # of an interval's width: at most so much of a response's standard error is added to each end [chosen]
SHARED_ERROR = 0.3  # of a reading's standard deviation: the error that all members are taken to share [chosen]

# When live advice changes (decision/ranking/standing.py, following/advice_problem.py; tests/test_advice_now.py).
STANDING_MIN_MARGIN = (
    0.8  # of a limit's margin: with less, under 90% of readings would meet it [the normal distribution]
)
STANDING_SPARE_MARGIN = 0.6  # of that margin: a move must gain more than giving up so much of it would [chosen]
STANDING_MIN_GAIN = 0.02  # of the objective's standard deviation in the data [chosen]
STANDING_MIN_RANK_GAP = 0.15  # in Net Flow's score for each point, with several objectives [tuned on those tests]
STANDING_MAX_EXCESS = 0.1  # how far it may lie outside the supported region, whose edge moves with noise [chosen]
INPUT_MATTERS = 0.5  # of a target's RMSE: an input whose usual range does less to it may fail unheeded [chosen]

# The band of a curved equality, or of one on a target (decision/problem/spec.py; tests/test_practical.py).
EQUALITY_BAND_OF_SIZE, EQUALITY_BAND_OF_SPREAD = 0.005, 0.01  # of its sides, and of their gap's IQR: the less [chosen]
EQUALITY_MIN_BAND = 1e-4  # of size plus spread [chosen]

# Trials on the plant (trials/sizing.py, trials/verdict.py; benchmarks/trials.py).
TRIAL_POWER = 0.8  # the chance to confirm a promise that is true [the usual choice]
TRIAL_CHANCE_OF_LUCK = 0.025  # one-sided: half of the usual 5%, as the model of the drift is a guess [chosen]
