"""An agent program's one way out of its sandbox: to the contestant's model, and to nothing else."""
