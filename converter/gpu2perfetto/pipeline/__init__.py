"""Runs a job: chooses inputs, spreads units of work over threads, keeps the budgets and reports progress."""
