"""Asks a retriever every query of a suite, and records its answers."""
