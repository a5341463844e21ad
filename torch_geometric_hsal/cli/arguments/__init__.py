"""Each job's arguments and their help. Nothing heavy is imported here."""
