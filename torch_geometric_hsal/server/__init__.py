"""`hsal serve`: one model file behind HTTP. It needs the extra `[serve]`."""
