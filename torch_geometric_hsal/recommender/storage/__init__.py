"""The model file. No other part of the package knows of its earlier versions."""
