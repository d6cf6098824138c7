# Which activation and loss is best on MNIST? Validation rows, five seeds, each at its own rate.
data:
  source: mnist
  validation: 10000
  scale: centered
model:
  hidden: [100]
  init: normal
  std: 0.01
optimizer:
  name: sgd
  learning_rate: auto
train:
  batch_size: 100
  epochs: 15
sweep:
  model.activation: [relu, sigmoid, gelu]
  loss.name: [euclidean, cross_entropy, hinge]
  seed: [0, 1, 2, 3, 4]
