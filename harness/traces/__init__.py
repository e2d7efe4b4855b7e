"""Reads trace exports: a container gives spans, a convention makes steps of them, and steps make requests.

Worker processes import this package, so only `table.py` and `frames.py` may import Polars.
"""
