"""A store of rows and the dual problems on it, kept solved. The estimators add scikit-learn's manners."""
