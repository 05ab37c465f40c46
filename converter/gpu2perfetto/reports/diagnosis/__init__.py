"""Works out the parts of a profile from a capture's sums: costs, loop budgets, the verdict and the causes."""
