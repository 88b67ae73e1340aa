import getpass

import pytest

from cvtrack.tracking.context import user_name


@pytest.mark.parametrize("password", ["", "a-token"])
def test_a_token_given_as_the_login_is_not_used_as_a_name(password, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "a-token")
    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", password)
    assert user_name() == getpass.getuser()
