"""Result tables, fairness measures and confidence intervals."""
