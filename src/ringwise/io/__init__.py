"""Reading the cells of files in several formats, and writing predictions to files."""
