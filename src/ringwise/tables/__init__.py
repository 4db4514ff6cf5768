"""Tables in and out: readers, writers, the column schema and the encoding to numbers."""
