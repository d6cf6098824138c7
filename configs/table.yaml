# What a table gets with no config: a few small networks on each fold, blended.
model:
  hidden: [128, 128]
  activation: silu
  init: prior
  embedding: periodic
optimizer:
  name: muon_adamw
  schedule: one_cycle
sweep:
  ensemble: true
  variants:
    - {name: free, optimizer.learning_rate: 0.006, optimizer.weight_decay: 0.6, model.dropout: 0}
    - {name: tight, optimizer.learning_rate: 0.01, optimizer.weight_decay: 3, model.dropout: 0.1}
