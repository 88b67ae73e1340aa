from examples import noise


def test_tuning_flatters_on_noise_and_the_nested_estimate_does_not(store, capsys):
    table = noise.main(3, trials=12, sampler="random", n_jobs=0, track="outer")
    assert table["tuned"].mean() > 0.55
    assert table["tuned"].mean() > table["nested"].mean() + 0.05
    assert "holds the true 0.5 on 3 of 3" in capsys.readouterr().out
