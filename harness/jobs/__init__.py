"""The jobs that the command line, the Python API and the pytest plugin share.

Suites, retrievers and statistics are imported where they are used, so that scoring a file starts quickly.
"""
