# Three rows a day, one for each airport. Every fit trains on earlier days, and leaves a week's gap before testing.
data: data/airport_days.csv
target: delay
time: date
scoring: [mean_absolute_error, r2]
outer: {folds: 5, gap: 7 days}
inner: 3
trials: 20
models:
  linear: {}
  forest: {}
