"""The public home of the losses."""

from kerasmlp.model.losses import EuclideanLoss, HingeLoss, SoftmaxCrossEntropyLoss

__all__ = ["EuclideanLoss", "HingeLoss", "SoftmaxCrossEntropyLoss"]
