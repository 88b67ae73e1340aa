"""`cvtrack.load`."""

from cvtrack.api.public import public_function
from cvtrack.api.result import Result
from cvtrack.common.types import Estimator
from cvtrack.exceptions import InputError
from cvtrack.tracking.client import connected, run_url
from cvtrack.tracking.fetching import fetch_record, find_top_run
from cvtrack.tracking.fold_files import load_fold_model
from cvtrack.tracking.holdout_log import holdout_accesses
from cvtrack.tracking.run_layout import fold_path
from cvtrack.tracking.tags import MODEL_URI


@public_function
def load(run_id: str, *, tracking_uri: str | None = None, trust: bool = False) -> Result:
    """Read a finished evaluation back from MLflow.

    Args:
        run_id: The id of the evaluation's run, or of any run below it.
        tracking_uri: The MLflow store. By default, the one that MLflow itself would use.
        trust: Let `Result.model` load types that can run any code. The model is fetched on first
            use, and nothing else that is loaded is ever executed.

    Returns:
        The same result that `run` returned.

    Raises:
        InputError: If there is no such evaluation, or it is not finished.
        TrackingError: If MLflow cannot be read.

    Examples:
        >>> import cvtrack
        >>> from sklearn.datasets import load_iris
        >>> from sklearn.svm import SVC
        >>> result = cvtrack.run(SVC(), *load_iris(return_X_y=True))
        >>> cvtrack.load(result.run_id).score == result.score
        True
    """
    with connected(tracking_uri) as client:
        top = find_top_run(client, run_id)
        record = fetch_record(client, top)
        accesses = holdout_accesses(client.get_experiment(top.info.experiment_id), top)
        uri = client.tracking_uri
    run_id, model_uri = top.info.run_id, top.data.tags[MODEL_URI]

    def fetch_model() -> Estimator:
        from cvtrack.tracking.model.logged_model import load_model

        if not model_uri:
            raise InputError(
                f"The final model of {run_id} was not logged. Run it again with `log_model` set "
                "to true."
            )
        with connected(uri) as client:
            return load_model(client, model_uri, trust=trust)

    def fetch_fold_model(model: str, fold: int) -> Estimator:
        with connected(uri) as client:
            return load_fold_model(client, top, fold_path(record.info.models, model, fold), trust)

    load_fold = fetch_fold_model if record.info.keeps_models else None
    url = run_url(uri, top.info.experiment_id, run_id)
    return Result(record, run_id, url, model_uri, fetch_model, accesses, _load_fold_model=load_fold)
