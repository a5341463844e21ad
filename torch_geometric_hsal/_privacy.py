"""What the library, the command and the server share. It imports nothing heavy."""

#: By default, nothing on a list rests on the histories of fewer people than this.
MIN_SUPPORT = 3
