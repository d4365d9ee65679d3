"""Why a number came out: paths, nodes, importances and SHAP values."""
