"""The HTML report: one file that asks for nothing else."""
