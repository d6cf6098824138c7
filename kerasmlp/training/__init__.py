"""Training through Keras's `fit`. It returns models, histories and scores, and writes no file."""
