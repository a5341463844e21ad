"""From a request to its lists: score, filter, top-k, reasons."""
