# Stored by cvtrack, in format 2. `cvtrack reproduce RUN_ID` runs it on the stored splits.
# The data came from Python. For `cvtrack run`, save the features and the columns named here as `data`.
data: data.parquet
target: y
segments: [site]
scoring:
- {auc: roc_auc}
- f2:
    class: sklearn.metrics.make_scorer
    params:
      score_func: {function: sklearn.metrics.fbeta_score}
      response_method: predict
      greater_is_better: true
      beta: 2
outer: 3
inner: 4
sampler: tpe
trials: 50
prune: true
seed: 0
task: classification
positive: 1
select: best
score_by: row
interval: jackknife
level: 0.9
open_trials: 2
threads: 1
track: outer
models:
  LogisticRegression:
    estimator: {class: sklearn.linear_model.LogisticRegression}
