from facecore.cli.bench_aam import cases


def test_each_case_does_the_work_that_it_names():
    done = [(name, call()) for name, _, call in cases()]
    assert [result.iterations for name, result in done if name.startswith("whole fit")] == [8, 8]
    assert all(result.any() for name, result in done if name in ("steepest descent", "weighted Hessian"))
