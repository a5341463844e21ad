"""The web page of `hsal evaluate --report`."""
