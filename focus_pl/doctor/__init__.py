"""The checks of the `doctor` command: whether a config will run on this machine."""
