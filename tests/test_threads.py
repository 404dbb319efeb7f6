"""A fit holds linear algebra to one thread, and leaves the caller's setting as it was."""

from threadpoolctl import threadpool_info, threadpool_limits

from skda import MultiTaxonTester, ScoreTester


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_a_fit_has_one_thread_and_restores_the_callers(adata):
    during = set()

    def scores(batch):
        during.update(blas_threads())
        return {"share": batch.abundance}

    with threadpool_limits(2, "blas"):
        before = blas_threads()
        MultiTaxonTester(ScoreTester(scores=scores), variable="group", subject="subject").fit(adata)
        assert blas_threads() == before
    assert during <= {1}
    assert len(during) == len(before)
