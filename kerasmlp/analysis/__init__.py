"""Metrics, statistics, ranking and blending. Nothing here imports TensorFlow."""
