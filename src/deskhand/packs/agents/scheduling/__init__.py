"""Deciding which agent starts, is revised or is resumed, and when."""
