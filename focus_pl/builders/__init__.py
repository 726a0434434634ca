"""Resumable data builders. Each runs a set of tasks, journals their labels, and then writes one file."""
