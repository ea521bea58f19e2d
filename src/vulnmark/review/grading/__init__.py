"""From an answer to a pass or a fail: scorers and the judge."""
