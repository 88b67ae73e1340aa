# Stored by cvtrack, in format 1. `cvtrack reproduce RUN_ID` runs it on the stored splits.
# The data came from Python. For `cvtrack run`, save the features and the columns named here as `data`.
data: data.parquet
target: y
scoring: [roc_auc]
outer:
  function: {pickle: 
      eJxrYJ3qzAABPQrJZSVFicnZekWpBUX5KaXJJZn5eXrFpUnFJZklpSWpxVN6eIJL8otSU4ILcjJLiqdMnqLZOKV2Sg9zemLBFL/iJD0ADrIdEw==}
inner: 2
sampler:
  function: {pickle: 
      eJxrYJ2ayQABPSLJZSVFicnZesUFqcl6+UlZqcklxVN62IJTU1NSU6ZMnqLZOKV2ikYPS3ZmXsqUHvH8gpLSvES94sTcgpzUomK9+KLEvJT83Ck9vEFgRjBEAqixh60gsSgxtxiovTRJDwBf0ywp}
trials: 3
prune: true
seed: 0
task: classification
positive: low
select: best
interval: jackknife
open_trials: 2
threads: 1
track: outer
models:
  LogisticRegression:
    function: {pickle: 
        eJxtUk2LE0EQzbr5Ys3iuut6EBGPyuJADi56kD0EzCESRLxK0empzLTpmR66exJXCShIcKFvtn/D/6RXL/4Eq7OTyYr2YaiqflXT77362Pp2uttYH3dgZhKZzqNCFChFjt51X27Cr/7hJ7/0D1zLWCyMf0Ph0bTMuRUqt5rlZqp0htq7k3qMxkIrjsaIPIlgA4a/0EfPq/LrK9X6Z83Q5MeuJ/I5aoNQ5d05kyJmFv2F22ecY2HBFIwQocBT5DOoWvwXd3OKzJYaIWcZGlClpRGd2QKYTgyF1wkK2/QAKgYQBtDTvGv1o6dR35eTlXeHUiXCWME1JjqQC4B7G9JBLKYhUzHKCDZQ6npRha+2XTXNToE5k/bcu72YNENOzGLvdgZ+ePa7cqcr+6AZKeWHjeq4ZlwySYx3rZIEvXP689fdwSO3PxWW6FvUQZggQJ2A4aRcnvjRjutxyYyBBYokDYr0yIFYZWBsEHbs2kbJefCoJSdTUsZ1M/YOBE3yo9h16GqiSN9Rw+0tmF73aUuvaefwVk1IyfQ4vR0kQ3ej9pzeVaz1b2eYKX1OqJOLS2BQ4v5/Vgrgqj/ukM/pks8iUyCnD+O0qJ1BqgSt2lbTNq1ISYXx0rtm2FmiPLq28oYsbJV5TCyWZKg7/tdOgIFPH1/OSZ8Mzz6//zH8futD7cXKp89Cb7ny0R9Wi0eM}
