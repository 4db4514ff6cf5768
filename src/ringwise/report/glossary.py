"""What each figure in a table means, for captions."""

from collections.abc import Iterable

MEANINGS = {
    "roc_auc": "AUC is the chance that a row of the class outranks another row; 0.5 is guessing.",
    "average_precision": "AP is average precision, the mean precision over all levels of recall.",
    "lift": "Lift is how many times commoner the class is in the top 10% than in all rows.",
    "accuracy": "Accuracy is the share of rows whose class is predicted correctly.",
    "balanced_accuracy": "Balanced accuracy is the mean of each class's recall.",
    "log_loss": "Log loss is the usual loss for probabilities; lower is better.",
    "brier_score": "The Brier score is the mean squared error of the probabilities.",
    "calibration_error": "Calibration error is the mean gap between predicted and observed rates.",
    "flag_ratio": "The ratio is a segment's flag rate divided by the highest flag rate.",
    "false_positive_rate": "The false positive rate is the share of other rows that are flagged.",
    "false_negative_rate": "The false negative rate is the share of the class that is not flagged.",
    "precision": "Precision is the share of the flagged rows that are of the class.",
    "predicted_rate": "A rate is a total per unit of exposure.",
    "poisson_deviance": "Poisson deviance is the usual loss for counts; lower is better.",
    "actual_over_expected": "A/E is the observed total over the predicted total; 1 is best.",
    "rmse": "RMSE is the root of the mean squared error.",
    "mae": "MAE is the mean absolute error.",
    "r2": "R² is the share of the variance that the predictions explain.",
    "bias": "Bias is the mean prediction minus the mean outcome.",
    "coverage": "Coverage is the share of values inside their 90% prediction intervals.",
}


def glossary(names: Iterable[str]) -> str:
    """Explain those of some figures that need it."""
    return " ".join(MEANINGS[name] for name in names if name in MEANINGS)
