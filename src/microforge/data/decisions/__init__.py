"""Decisions, which turn a model's outputs into answers, as operators of its own graph."""
