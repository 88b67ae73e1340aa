# Stored by cvtrack, in format 1. `cvtrack reproduce RUN_ID` runs it on the stored splits.
# The data came from Python. For `cvtrack run`, save the features and the columns named here as `data`.
data: data.parquet
target: y
groups: groups
scoring: [roc_auc, log_loss]
outer: 3
inner: 2
holdout: 0.2
sampler: grid
trials: 50
prune: true
seed: 0
task: classification
positive: yes
select: best
interval: jackknife
open_trials: 2
threads: 1
track: folds
analyses: {importance: 1}
models:
  linear:
    estimator: {class: sklearn.linear_model.LogisticRegression}
    params:
      class_weight:
        choices:
        - null
        - {no: 1, yes: 2}
  near:
    estimator:
      class: sklearn.neighbors.KNeighborsClassifier
      params: {n_neighbors: 1}
