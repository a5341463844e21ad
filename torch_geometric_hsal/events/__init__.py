"""The event log, its store and index, and what a target may read of them."""
