"""Tables in files, as people bring them: reading them, and writing answers back."""
