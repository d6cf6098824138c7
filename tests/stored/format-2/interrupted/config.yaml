seed: 0
data:
  source: <memory>
  test: null
  test_seed: 0
  validation: 0.1
  validation_from: random
  folds: 0
  fold: null
  group: null
  time: null
  label: kind
  drop: []
  columns: {}
  header: null
  sheet: null
  encoding: null
  decimal: null
  max_categories: 5000
  scale: robust
  image_size: null
  archives: null
  augment: null
model:
  hidden: [6]
  activation: gelu
  activation_args: {}
  output_activation: linear
  init: torch
  random_biases: false
  dropout: 0.2
  normalization: null
  embedding: periodic
  waves: 2
  frequency: 0.1
  factory: null
  start_from: null
loss:
  name: cross_entropy
  args: {}
  label_smoothing: 0.0
  class_weight: null
optimizer:
  name: muon_adamw
  args: {}
  learning_rate: 0.008
  weight_decay: 0.5
  schedule: one_cycle
train:
  batch_size: 32
  epochs: 4
  early_stopping: 3
  metric: balanced_accuracy
  log_every: 300
  eval_every: 1
