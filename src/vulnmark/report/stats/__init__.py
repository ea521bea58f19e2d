"""From outcomes to rates, intervals and rankings."""
