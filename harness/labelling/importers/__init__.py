"""Reads test sets as other tools and people keep them."""
