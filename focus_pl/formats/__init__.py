"""One reader for each data set's format."""
