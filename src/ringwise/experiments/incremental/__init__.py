"""The paper on modular incremental learning: its data, its protocol and its claims."""
