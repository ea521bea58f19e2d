"""All that a command can do, as one call each. `public.py` gives each its blocking and its async name."""
