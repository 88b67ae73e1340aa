# Stored by cvtrack, in format 1. `cvtrack reproduce RUN_ID` runs it on the stored splits.
data: /project/data/airport_days.csv
target: delay
time: date
scoring: [mean_absolute_error, r2]
outer: {folds: 5, gap: 7 days}
inner: 3
sampler: tpe
trials: 20
prune: true
seed: 0
task: regression
select: best
interval: jackknife
open_trials: 2
threads: 1
track: folds
models:
  ridge:
    class: sklearn.linear_model.Ridge
    params:
      alpha: {low: 0.1, high: 10, log: true}
