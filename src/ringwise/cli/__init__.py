"""The command line: a file per command, each of which parses, calls the library and prints."""
