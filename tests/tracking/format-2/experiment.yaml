# Stored by cvtrack, in format 2. `cvtrack reproduce RUN_ID` runs it on the stored splits.
# The data came from Python. For `cvtrack run`, save the features and the columns named here as `data`.
data: data.parquet
target: {event: died, duration: days}
scoring:
- {c: concordance_index}
outer: 2
inner: 2
sampler: tpe
enqueue:
  CoxPHSurvivalAnalysis:
  - {alpha: 3}
trials: 2
prune: true
seed: 0
task: survival
select: best
interval: jackknife
open_trials: 2
threads: 1
track: outer
models:
  CoxPHSurvivalAnalysis:
    estimator: {class: sksurv.linear_model.coxph.CoxPHSurvivalAnalysis}
    params:
      alpha:
        choices: [1, 3]
