"""The model file, with a reader for each version of its format."""
