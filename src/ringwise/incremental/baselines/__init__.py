"""The systems that modular incremental learning is compared with."""
