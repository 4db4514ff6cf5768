"""The modular paper's model: a frozen expert per batch, and its four combiners."""
