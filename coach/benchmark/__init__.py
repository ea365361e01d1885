"""`coach drive`: scoring a driver on the fixed routes of a benchmark.

This package plays the episodes, over workers, and reports them. What a route is, and by which
rules it is scored, is known only to a `Suite` from `environments/suites/`.
"""
