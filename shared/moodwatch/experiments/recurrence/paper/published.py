"""The figures that the paper reports, all on its 105 test patients."""

SCORES = {
    "auc": (0.822, 0.723, 0.902),
    "f1": (0.644, 0.490, 0.772),
    "sensitivity": (0.664, 0.500, 0.826),
    "specificity": (0.820, 0.734, 0.900),
}
BRIER = 0.180
THRESHOLD = 0.61
COMPARATOR_AUC_RANGE = (0.695, 0.742)
ABLATION_DROPS = {"temporal": 0.035, "pharmacological": 0.103, "rhythm": 0.048}
MESSAGE_SHARES = {"temporal": 0.31, "pharmacological": 0.34, "rhythm": 0.35}
BIC = 302.8
DECISIVE_LOG10_BAYES_FACTOR = 2
SUBGROUP_AUC = {
    "Frequent medication changes": 0.875,
    "Frequent episodes": 0.853,
    "No adequate mood stabilizer": 0.842,
}
