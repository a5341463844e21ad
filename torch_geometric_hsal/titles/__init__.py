"""From titles to series and works."""
