# A new activation and a focal loss, from own_parts.py, against the usual ones.
data:
  source: mnist
  validation: 10000
model:
  hidden: [100]
optimizer:
  name: adam
  schedule: one_cycle
train:
  epochs: 5
sweep:
  model.activation: [relu, gelu, own_parts.py:snake]
  variants:
    - {name: cross_entropy}
    - {name: focal, loss.name: own_parts.py:Focal, loss.args: {gamma: 2}}
  optimizer.learning_rate: [0.002, 0.008, 0.03]
  seed: [0, 1, 2]
