# A stored task has tests of its own, which only run in its sandbox.
collect_ignore = ["0570ded"]
