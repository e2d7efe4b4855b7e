"""Suites: the YAML file, and the lock that freezes its content."""
