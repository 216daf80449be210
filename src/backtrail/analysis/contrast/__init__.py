"""Find the steps that gave different facts from a passing run's, when asked the same question.

Many things differ between two runs. So steps are paired (`align`) and compared (`changes`), and each change is traced
back to those that explain it (`consequences`). One that nothing explains is a cause (`causes`).
"""
