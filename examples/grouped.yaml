# Each patient has several visits and one outcome. A random split would test a model on patients that it has seen.
data: data/liver_visits.csv
target: died
groups: patient
positive: "yes"
scoring: [roc_auc, log_loss]
trials: 15
models:
  boosting: {}
