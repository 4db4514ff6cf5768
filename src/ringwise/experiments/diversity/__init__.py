"""The DBNNE paper: its experiments, its published results and its claims."""
