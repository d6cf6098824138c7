"""The network and its parts, as plain Keras objects. There are no speed tricks here."""
