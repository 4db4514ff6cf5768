"""The command line. Each command has a module that parses flags, calls the library and prints."""
