"""Front ends, which make a model's features of sound, as operators of its own graph."""
