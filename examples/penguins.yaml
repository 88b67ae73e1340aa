# Classification with missing values and categories. `mlflow run .` runs this file.
data: data/penguins.csv
target: species
scoring: [accuracy, f1_macro]
trials: 20
models:
  linear: {}                    # a built-in model, with its own preprocessing and search space
  svm:
    class: sklearn.svm.SVC      # behind the default preprocessing
    params:
      C: {low: 1e-2, high: 1e2, log: true}
      kernel:
        choices:                # gamma exists only under rbf
          linear: {}
          rbf: {gamma: {low: 1e-3, high: 1, log: true}}
