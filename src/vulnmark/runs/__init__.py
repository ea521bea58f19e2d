"""What both tracks share when they run: options, scheduling, the budget, progress and forecasts."""
