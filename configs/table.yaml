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
    - name: supple
      model: {dropout: 0, frequency: 0.7}
      optimizer: {learning_rate: 0.02}
    - name: steady
      model: {dropout: 0.2, frequency: 10}
      optimizer: {learning_rate: 0.013}
