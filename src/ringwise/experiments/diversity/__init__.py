"""The DBNNE paper: its experiments, its printed figures and its claims."""
