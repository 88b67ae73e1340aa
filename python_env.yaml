# MLflow reuses an environment until this file or requirements.txt changes. So only exact third-party versions are
# listed, and never cvtrack itself, of which a stale copy would be kept.
python: "3.11.7"
build_dependencies:
  - pip
dependencies:
  - -r requirements.txt
