"""Making, growing and checking labels."""
