"""The parts of ``run_study.py``: its plan, its runs, and the report on them."""
